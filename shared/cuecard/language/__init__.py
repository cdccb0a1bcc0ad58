"""Parses numbers, phrases and answers in natural language, and checks text against guards."""
