"""Loads, stores and switches scenarios."""
