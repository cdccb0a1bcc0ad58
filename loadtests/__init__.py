"""Benchmarks, fault injection and soak tests."""
