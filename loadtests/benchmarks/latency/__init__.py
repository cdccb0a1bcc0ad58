"""The voice-to-voice latency benchmark, and the peers that it compares Cuecard with."""
