"""The `cuecard robot` commands."""
