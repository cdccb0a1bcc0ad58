"""Checks the LLM's output before it is spoken."""
