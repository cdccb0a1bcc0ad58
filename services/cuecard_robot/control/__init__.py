"""Runs a robot's tasks, under a lease and a latched stop."""
