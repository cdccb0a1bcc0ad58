"""Prepares streamed text for synthesis."""
