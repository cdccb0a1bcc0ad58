"""The `cuecard doctor` command."""
