"""Language models: the protocol, its client and request scheduling."""
