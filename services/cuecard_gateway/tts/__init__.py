"""Text-to-speech: the protocol and its implementations."""
