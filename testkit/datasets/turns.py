"""Loads the two sets of whole turns from CUECARD_TEST_DATA, split by speaker."""

import csv
import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
import soundfile
import soxr

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, Samples, encode_pcm16
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from testkit.datasets.speech import Clip, create_clip

SPONTANEOUS_SET = "turns"
WIDEBAND_SET = "turns-wideband"
HELD_OUT_PROBABILITY = 0.3
LEADING_SILENCE_SECONDS = 0.5
TRAILING_SILENCE_SECONDS = 1.0
ROOM_TONE_SNR_DB = 35
END_ANNOTATION_ERROR_SECONDS = 0.3


@dataclass(frozen=True)
class RecordedTurn:
    """One whole turn by one speaker."""

    path: Path
    speaker: str
    transcript: str
    speech_end_seconds: float | None
    """The annotated end of speech in the file, if there is one."""

    @property
    def padded_speech_end_seconds(self) -> float:
        """The annotated end of speech in `read_samples`, or infinity if there is none."""
        return (self.speech_end_seconds or math.inf) + LEADING_SILENCE_SECONDS

    @property
    def set_name(self) -> str:
        return self.path.parent.name

    @property
    def is_held_out(self) -> bool:
        """Whether the speaker is excluded from all training and tuning."""
        return hashlib.sha256(self.speaker.encode()).digest()[0] < 256 * HELD_OUT_PROBABILITY

    @property
    def seed(self) -> int:
        return int.from_bytes(hashlib.sha256(self.path.name.encode()).digest()[:4])

    def read_samples(self) -> Samples:
        """Return the recording at 16 kHz, padded with digital silence."""
        padding = np.array([LEADING_SILENCE_SECONDS, TRAILING_SILENCE_SECONDS]) * SAMPLE_RATE
        return np.pad(read_samples(self.path), padding.astype(int))


def load_turns(data_directory: Path) -> list[RecordedTurn]:
    turns = []
    for directory in (data_directory / SPONTANEOUS_SET, data_directory / WIDEBAND_SET):
        with (directory / "turns.tsv").open(encoding="utf-8") as file:
            turns += [
                RecordedTurn(
                    directory / row["file"],
                    row["speaker"],
                    row["transcript"],
                    int(row["speech_end_ms"]) / 1000 if "speech_end_ms" in row else None,
                )
                for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            ]
    return turns


def read_samples(path: Path) -> Samples:
    samples, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return np.asarray(soxr.resample(samples.mean(axis=1), sample_rate, SAMPLE_RATE))


def generate_noise(sample_count: int, slope: float, random: np.random.Generator) -> Samples:
    """Return noise whose power falls as frequency to the power of `slope`; 1 is pink noise."""
    frequencies = np.maximum(np.fft.rfftfreq(sample_count, 1 / SAMPLE_RATE), 100)
    spectrum = np.fft.rfft(random.normal(size=sample_count)) / frequencies ** (slope / 2)
    return np.fft.irfft(spectrum, sample_count).astype(np.float32)


def mix_noise(speech: Samples, noise: Samples, snr_db: float) -> Samples:
    windows = speech[: len(speech) // 512 * 512].reshape(-1, 512).std(axis=1)
    speech_rms = windows[windows > windows.max() / 10].mean()
    return np.asarray(speech + noise * (speech_rms / noise.std() / 10 ** (snr_db / 20)), np.float32)


def read_with_room_tone(turn: RecordedTurn) -> Samples:
    """Return the recording over quiet pink noise, which hides its digital silence."""
    samples = turn.read_samples()
    noise = generate_noise(len(samples), 1, np.random.default_rng(turn.seed))
    return mix_noise(samples, noise, ROOM_TONE_SNR_DB)


def sample_held_out_clips(data_directory: Path, count: int, seed: int) -> list[Clip]:
    """Return `count` spontaneous turns by held-out speakers, for a client to speak."""
    turns = [
        turn
        for turn in load_turns(data_directory)
        if turn.is_held_out and turn.set_name == SPONTANEOUS_SET
    ]
    return [_create_clip(turn) for turn in Random(seed).sample(turns, count)]


def _create_clip(turn: RecordedTurn) -> Clip:
    samples = soxr.resample(read_with_room_tone(turn), SAMPLE_RATE, REALTIME_SAMPLE_RATE)
    # A click or a breath after the annotated end must not count as the end of the voice.
    speech_seconds = turn.padded_speech_end_seconds + END_ANNOTATION_ERROR_SECONDS
    speech = encode_pcm16(samples[: round(speech_seconds * REALTIME_SAMPLE_RATE)])
    return replace(create_clip(turn.path, turn.transcript, speech), pcm=encode_pcm16(samples))
