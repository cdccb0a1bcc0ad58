"""Turns a request into a validated plan. An LLM may propose a plan, but code validates it."""
