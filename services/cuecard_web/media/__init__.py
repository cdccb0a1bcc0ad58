"""Microphone batching and reply playout."""
