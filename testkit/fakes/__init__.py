"""Fake models and servers."""
