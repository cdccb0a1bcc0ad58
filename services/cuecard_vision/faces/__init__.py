"""Face detection, embedding and recognition."""
