"""Measures each feature's latency through each interface, at 1x and 10x the typical data size."""
