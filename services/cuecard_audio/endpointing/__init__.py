"""Decides when a speaker's turn has ended."""
