"""A session's lifecycle, and its assignment to workers."""
