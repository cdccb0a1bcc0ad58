"""The audio service performs voice activity detection, transcription and endpointing."""
