"""The backends that turn a cue into speech."""
