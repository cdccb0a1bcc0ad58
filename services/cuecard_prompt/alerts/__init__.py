"""Distress alerts and their delivery."""
