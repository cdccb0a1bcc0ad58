"""Helpers that the tests and the load tests share."""
