"""Starts, serves and drains a service's process."""
