"""Exports and erases a user's data across all services."""
