"""The `cuecard scenario` commands."""
