"""The planners that turn a request into steps."""
