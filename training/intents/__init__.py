"""Trains the heads that recognise intents, and calibrates their thresholds."""
