"""Model downloads, conversion, and clients for model servers."""
