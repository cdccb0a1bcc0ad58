"""PCM audio and image conversion."""
