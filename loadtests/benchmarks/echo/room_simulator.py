"""Simulates the acoustic path from a loudspeaker to a microphone."""

from collections.abc import Sequence

import numpy as np
import soxr

from cuecard.media.pcm import Samples

SPEECH_RMS = 0.05
"""The level of the user's speech and of the echo, as the RMS of their louder half."""
MIN_DELAY_SECONDS = 0.02
MAX_DELAY_SECONDS = 0.3
MAX_CLOCK_DRIFT_RATIO = 100e-6


def measure_rms(samples: Samples, sample_rate: int) -> float:
    window_samples = sample_rate // 50
    power = (
        samples[: len(samples) // window_samples * window_samples]
        .reshape(-1, window_samples)
        .var(axis=1)
    )
    return float(np.sqrt(power[power >= np.median(power)].mean()))


def scale_to_rms(samples: Samples, sample_rate: int, target_rms: float = SPEECH_RMS) -> Samples:
    return samples * np.float32(target_rms / measure_rms(samples, sample_rate))


class RoomSimulator:
    """Applies delay, reverberation, soft loudspeaker clipping, clock drift and noise."""

    def __init__(
        self, seed: int, sample_rate: int, reference_speech: Samples, noises: Sequence[Samples]
    ) -> None:
        random = np.random.default_rng(seed)
        self.delay_seconds = random.uniform(MIN_DELAY_SECONDS, MAX_DELAY_SECONDS)
        rt60_seconds, direct_db = random.uniform(0.2, 0.6), random.uniform(0, 12)
        sample_times = np.arange(round(rt60_seconds * sample_rate)) / sample_rate
        impulse_response = random.normal(size=len(sample_times)) * 1000 ** (
            -sample_times / rt60_seconds
        )
        impulse_response[0] = np.linalg.norm(impulse_response) * 10 ** (direct_db / 20)
        self._fft_size = 1 << (len(impulse_response) + sample_rate // 10).bit_length()
        self._frequency_response = np.fft.rfft(
            impulse_response / np.linalg.norm(impulse_response), self._fft_size
        )
        self._overlap_buffer = np.zeros(self._fft_size)
        self._gain = SPEECH_RMS / measure_rms(_soft_clip(reference_speech), sample_rate)
        self._drift_resampler = soxr.ResampleStream(
            sample_rate,
            sample_rate * (1 + random.uniform(-1, 1) * MAX_CLOCK_DRIFT_RATIO),
            1,
            quality="QQ",
        )
        self._delay_line = np.zeros(round(self.delay_seconds * sample_rate), np.float32)
        noise = noises[seed % len(noises)]
        noise = scale_to_rms(noise, sample_rate, SPEECH_RMS * 10 ** (-random.uniform(15, 30) / 20))
        self._noise = np.roll(noise, random.integers(len(noise)))
        self._sample_offset = 0

    def simulate_microphone(self, played: Samples) -> Samples:
        """Return the microphone signal during the playback of `played`, at most 100 ms long."""
        sample_count = len(played)
        self._overlap_buffer += np.fft.irfft(
            np.fft.rfft(_soft_clip(played), self._fft_size) * self._frequency_response
        )
        echo = (self._overlap_buffer[:sample_count] * self._gain).astype(np.float32)
        self._overlap_buffer = np.pad(self._overlap_buffer[sample_count:], (0, sample_count))
        drifted = np.concatenate([self._delay_line, self._drift_resampler.resample_chunk(echo)])
        self._delay_line = drifted[sample_count:]
        self._sample_offset += sample_count
        noise = self._noise.take(
            range(self._sample_offset - sample_count, self._sample_offset), mode="wrap"
        )
        return np.pad(drifted[:sample_count], (0, max(0, sample_count - len(drifted)))) + noise


def _soft_clip(samples: Samples) -> Samples:
    return np.tanh(samples)
