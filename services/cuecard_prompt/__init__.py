"""The `prompt` service runs scenarios, stores history and builds the cue for each turn."""
