"""The stored state of a session, and its transitions."""
