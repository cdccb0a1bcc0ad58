"""Provides the speech-to-text (STT) protocol and its implementations."""
