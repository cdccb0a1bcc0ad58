"""The enrolled face templates."""
