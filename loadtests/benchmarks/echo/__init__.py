"""Benchmarks of echo cancellation, interruptions and noise rejection."""
