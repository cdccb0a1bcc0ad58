"""Selects tools and dispatches calls to the `tools` service."""
