"""Estimates visemes from audio, for a TTS voice that provides no phonemes.

An open mouth passes the 0.5 to 3 kHz band, and closed lips do not. That gives the timing, which
viewers notice most. The vowel is estimated from the distribution of energy within the band.
"""

import numpy as np

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, Samples, decode_pcm16
from cuecard.messages.avatar import Viseme, VisemeKeyframe

STEP_MS = 20
STEP_SAMPLES = REALTIME_SAMPLE_RATE * STEP_MS // 1000
BIN_FREQUENCIES_HZ = np.fft.rfftfreq(STEP_SAMPLES, 1 / REALTIME_SAMPLE_RATE)
BAND_START_BINS = np.searchsorted(BIN_FREQUENCIES_HZ, (80, 500, 1100, 1700, 3000, 4000))
HANN_WINDOW = np.hanning(STEP_SAMPLES)
SILENCE_THRESHOLD_DB = -45
# These are drops in the energy of the 0.5 to 3 kHz band, relative to its recent peak.
CLOSED_MOUTH_DROP_DB = 21
OPEN_MOUTH_DROP_DB = 4
INITIAL_PEAK_DB = -28.0
PEAK_DECAY_DB_PER_STEP = 0.03


class AudioVisemeEstimator:
    """Estimates the visemes of one reply from audio chunks of any length."""

    def __init__(self) -> None:
        self._remainder: Samples = np.zeros(0, np.float32)
        self._peak_db = INITIAL_PEAK_DB
        self._last_shape: tuple[Viseme, float] | None = None

    def estimate_keyframes(self, pcm: bytes, start_ms: float) -> list[VisemeKeyframe]:
        start_ms -= len(self._remainder) * STEP_MS / STEP_SAMPLES
        samples = np.concatenate([self._remainder, decode_pcm16(pcm)])
        sample_count = len(samples) // STEP_SAMPLES * STEP_SAMPLES
        self._remainder, keyframes = samples[sample_count:], []
        frames = samples[:sample_count].reshape(-1, STEP_SAMPLES)
        power = np.abs(np.fft.rfft(frames * HANN_WINDOW)) ** 2
        bands = np.add.reduceat(power, BAND_START_BINS, axis=1) * 16 / 3 / STEP_SAMPLES**2 + 1e-12
        for index, energies in enumerate(bands.tolist()):
            if (shape := self._classify_shape(*energies)) != self._last_shape:
                self._last_shape = shape
                keyframes.append(VisemeKeyframe(round(start_ms + index * STEP_MS), *shape))
        return keyframes

    def _classify_shape(
        self,
        voicing: float,
        low: float,
        middle: float,
        high: float,
        low_fricative: float,
        high_fricative: float,
    ) -> tuple[Viseme, float]:
        """Return the viseme and its weight for the band energies, in order of frequency."""
        vowel_energy = low + middle + high
        total_energy = voicing + low + middle + high + low_fricative + high_fricative
        self._peak_db = max(
            self._peak_db - PEAK_DECAY_DB_PER_STEP, _to_decibels(vowel_energy), INITIAL_PEAK_DB - 15
        )
        drop_db = self._peak_db - _to_decibels(vowel_energy)
        if _to_decibels(total_energy) < SILENCE_THRESHOLD_DB:
            return "sil", 1
        if low_fricative + high_fricative > total_energy / 2:
            return ("SS" if high_fricative > low_fricative else "CH"), 1
        if drop_db > CLOSED_MOUTH_DROP_DB:
            return "PP", 1
        opening_db = CLOSED_MOUTH_DROP_DB - drop_db
        range_db = CLOSED_MOUTH_DROP_DB - OPEN_MOUTH_DROP_DB
        weight = round(min(1, 0.3 + 0.7 * opening_db / range_db), 1)
        if high > middle + low / 4:
            return ("I" if voicing > 2 * vowel_energy else "E"), weight
        if middle > low / 8 or vowel_energy > voicing:
            return "aa", weight
        return ("U" if voicing > 6 * vowel_energy else "O"), weight


def _to_decibels(power: float) -> float:
    return float(10 * np.log10(power))
