"""The speech-to-speech backend on OpenAI's Realtime API."""
