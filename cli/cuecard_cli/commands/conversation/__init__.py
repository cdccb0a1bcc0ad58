"""The `cuecard chat` and `cuecard talk` commands."""
