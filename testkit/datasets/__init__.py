"""Loads and transforms public test data."""
