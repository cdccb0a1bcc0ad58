"""Generates one reply and streams it to `web`."""
