"""Gives a synthesized clause uniform pauses, whichever voice produced it."""

import re
from collections.abc import Sequence

import numpy as np
import soxr
from numpy.typing import NDArray

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, Samples, encode_pcm16
from cuecard.messages.avatar import Phoneme
from cuecard_gateway.tts.protocol import SynthesizedAudio

MIN_AUDIBLE_AMPLITUDE = 0.01
TRIM_MARGIN_SECONDS = 0.01
SENTENCE_GAP_SECONDS = 0.25
CLAUSE_GAP_SECONDS = 0.12
MAX_INNER_PAUSE_SECONDS = 0.2


def shorten_pauses(
    samples: Samples, sample_rate: int, phonemes: Sequence[Phoneme]
) -> tuple[Samples, list[Phoneme]]:
    """Cut the middle out of each pause that exceeds `MAX_INNER_PAUSE_SECONDS`."""
    audible_indexes = _find_audible_indexes(samples)
    margin_samples = round(MAX_INNER_PAUSE_SECONDS * sample_rate / 2)
    is_kept = np.ones(len(samples), bool)
    for index in np.flatnonzero(np.diff(audible_indexes) > 2 * margin_samples):
        start, end = audible_indexes[index : index + 2]
        is_kept[start + margin_samples : end - margin_samples] = False
    removed_times_ms = np.flatnonzero(~is_kept) * 1000 / sample_rate
    return samples[is_kept], [
        Phoneme(symbol, time_ms - int(removed_times_ms.searchsorted(time_ms)) * 1000 / sample_rate)
        for symbol, time_ms in phonemes
    ]


def build_clause_audio(
    samples: Samples, sample_rate: int, text: str, phonemes: Sequence[Phoneme] = ()
) -> SynthesizedAudio:
    """Trim silence, append the pause for the final punctuation of `text`, and resample."""
    audible_indexes = _find_audible_indexes(samples)
    if not len(audible_indexes):
        return SynthesizedAudio()
    gap_seconds = SENTENCE_GAP_SECONDS if re.search(r"[.!?…]\W*$", text) else CLAUSE_GAP_SECONDS
    gap_seconds *= not text.strip()[-1].isalnum()
    margin_samples = round(TRIM_MARGIN_SECONDS * sample_rate)
    start = max(0, int(audible_indexes[0]) - margin_samples)
    end = int(audible_indexes[-1]) + margin_samples
    samples = np.pad(samples[start:end], (0, round(gap_seconds * sample_rate)))
    start_ms, end_ms = 1000 * start / sample_rate, 1000 * end / sample_rate
    shifted_phonemes = [
        Phoneme(symbol, round(time_ms - start_ms))
        for symbol, time_ms in phonemes
        if time_ms < end_ms
    ]
    end_marker = [Phoneme(".", round(end_ms - start_ms))] if shifted_phonemes else []
    return SynthesizedAudio(
        encode_pcm16(soxr.resample(samples, sample_rate, REALTIME_SAMPLE_RATE)),
        shifted_phonemes + end_marker,
    )


def _find_audible_indexes(samples: Samples) -> NDArray[np.intp]:
    return np.flatnonzero(np.abs(samples) > MIN_AUDIBLE_AMPLITUDE)
