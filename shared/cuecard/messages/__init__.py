"""Defines every message that the services exchange, in one module per domain."""
