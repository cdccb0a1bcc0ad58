"""The implementations of the `cuecard` commands."""
