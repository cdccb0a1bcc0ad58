"""Measures how well the agent follows scenarios, with prompting only and with enforcement."""
