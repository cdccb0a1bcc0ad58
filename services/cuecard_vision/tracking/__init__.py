"""Follows faces across frames, and selects the active user."""
