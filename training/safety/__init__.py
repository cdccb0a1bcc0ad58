"""Trains the safety classifier's head."""
