"""Converts between 16-bit little-endian PCM and float samples from -1 to 1."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
BYTES_PER_SAMPLE = 2
REALTIME_SAMPLE_RATE: Final = 24_000
"""The Realtime protocol's rate: that of all reply audio, and the default for microphone audio."""
BYTES_PER_MS = REALTIME_SAMPLE_RATE * BYTES_PER_SAMPLE // 1000


def decode_pcm16(pcm: bytes) -> Samples:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / np.float32(32768)


def encode_pcm16(samples: Samples) -> bytes:
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
