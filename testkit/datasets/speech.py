"""Loads the speech recordings for tests and benchmarks from CUECARD_TEST_DATA."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, decode_pcm16
from cuecard_cli.devices.wav import read_recording

MISSING_DATA_MESSAGE = (
    "CUECARD_TEST_DATA is not set; docs/development.md says what it should contain"
)
WINDOW_SECONDS = 0.01
MIN_VOICED_PEAK_RATIO = 10 ** (-25 / 20)


@dataclass(frozen=True)
class Clip:
    """A speech recording with its transcript and the offsets of its voiced part."""

    path: Path
    transcript: str
    pcm: bytes
    voice_end_seconds: float
    """The end of the last 30 ms window that stays within 25 dB of the peak level."""
    voice_start_seconds: float


def get_data_directory() -> Path | None:
    directory = os.environ.get("CUECARD_TEST_DATA")
    return Path(directory).resolve() if directory else None


def load_clip(path: Path, transcript: str = "") -> Clip:
    return create_clip(path, transcript, read_recording(path))


def create_clip(path: Path, transcript: str, pcm: bytes) -> Clip:
    samples, window_samples = decode_pcm16(pcm), round(REALTIME_SAMPLE_RATE * WINDOW_SECONDS)
    window_rms = (
        samples[: len(samples) // window_samples * window_samples]
        .reshape(-1, window_samples)
        .std(axis=1)
    )
    # In a noisy recording, the background noise alone can be within 25 dB of the voice.
    threshold = max(window_rms.max() * MIN_VOICED_PEAK_RATIO, 3 * np.percentile(window_rms, 10))
    voiced_indexes = np.flatnonzero(np.convolve(window_rms > threshold, np.ones(3), "valid") == 3)
    return Clip(
        path,
        transcript,
        pcm,
        float(voiced_indexes[-1] + 3) * WINDOW_SECONDS,
        float(voiced_indexes[0]) * WINDOW_SECONDS,
    )


def load_clips(data_directory: Path) -> list[Clip]:
    with (data_directory / "speech" / "transcripts.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [load_clip(data_directory / "speech" / row["file"], row["transcript"]) for row in rows]
