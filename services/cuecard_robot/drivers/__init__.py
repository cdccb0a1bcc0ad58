"""Robot drivers: the protocol and its implementations."""
