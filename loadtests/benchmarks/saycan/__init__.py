"""Evaluates plans for SayCan's instructions (Ahn et al., 2022) by their end states."""
