"""Evaluates the templates and conditions of a scenario."""
