"""Trains and evaluates the end-of-turn model."""
