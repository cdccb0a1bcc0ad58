"""Benchmarks of latency, capacity and accuracy."""
