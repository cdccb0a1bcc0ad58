"""The lifecycle of a turn, from its cue to its commit."""
