"""Resamples microphone audio, cancels its echo and detects voice activity."""
