"""The gateway service runs each turn, and converts its cue into speech."""
