"""The tools service: runs tool calls off the speech path, each with exactly one outcome."""
