"""Interprets a scenario in pure steps, with no dependency on sessions, stores or LLMs."""
