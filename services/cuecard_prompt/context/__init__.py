"""Builds the LLM's prompt within a token budget."""
