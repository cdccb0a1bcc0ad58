"""Parses a spoken request into goals."""
