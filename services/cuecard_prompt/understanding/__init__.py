"""Interprets an utterance by its meaning, before the scenario step."""
