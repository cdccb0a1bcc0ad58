"""Kills, freezes and restarts each component of a deployment: `python -m loadtests.faults`."""
