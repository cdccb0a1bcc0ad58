"""The tones that are played in place of speech."""

from collections.abc import Sequence

import numpy as np

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, encode_pcm16


def build_error_tone() -> bytes:
    return _build_tone(frequencies_hertz=(660, 440), note_seconds=0.3, amplitude=0.25)


def build_filler_tone() -> bytes:
    return _build_tone(frequencies_hertz=(520,), note_seconds=0.25, amplitude=0.1)


def _build_tone(frequencies_hertz: Sequence[int], note_seconds: float, amplitude: float) -> bytes:
    """Return one sine note per frequency, each windowed so that it does not click."""
    times = np.arange(note_seconds * REALTIME_SAMPLE_RATE, dtype=np.float32) / REALTIME_SAMPLE_RATE
    window = np.hanning(len(times))
    notes = [np.sin(2 * np.pi * hertz * times) * window for hertz in frequencies_hertz]
    return encode_pcm16((amplitude * np.concatenate(notes)).astype(np.float32))
