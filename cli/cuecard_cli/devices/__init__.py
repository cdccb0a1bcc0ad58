"""Microphone, speaker, camera and WAV file access."""
