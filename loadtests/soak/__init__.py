"""Runs thousands of turns and then abusive clients: `python -m loadtests.soak`."""
