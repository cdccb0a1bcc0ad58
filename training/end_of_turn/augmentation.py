"""Varies a recording's speed, room, bandwidth, noise and level."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from testkit.datasets.turns import generate_noise, mix_noise


def augment_speech(
    samples: Samples, recorded_noises: Sequence[Samples], random: np.random.Generator
) -> tuple[Samples, float]:
    """Return the augmented samples, and the factor by which their duration has changed."""
    stretch = random.uniform(0.88, 1.12)
    samples = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * stretch)
    if random.random() < 0.5:
        samples = fftconvolve(samples, _generate_impulse_response(random))[: len(samples)]
    if random.random() < 0.4:
        band = (random.uniform(100, 400), random.uniform(3000, 6000))
        samples = sosfilt(butter(6, band, "bandpass", fs=SAMPLE_RATE, output="sos"), samples)
    if random.random() < 0.5:
        recording = recorded_noises[int(random.integers(len(recorded_noises)))]
        indexes = random.integers(len(recording)) + np.arange(len(samples))
        noise = recording.take(indexes, mode="wrap")
    else:
        noise = generate_noise(len(samples), random.uniform(0, 2), random)
    samples = mix_noise(samples, noise, snr_db=random.uniform(12, 45))
    peak_level = 10 ** (random.uniform(-24, -1) / 20)
    return (samples * (peak_level / np.abs(samples).max())).astype(np.float32), stretch


def _generate_impulse_response(random: np.random.Generator) -> Samples:
    rt60_seconds, direct_db = random.uniform(0.15, 0.6), random.uniform(3, 15)
    times = np.arange(round(rt60_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    response = random.normal(size=len(times)) * 1000 ** (-times / rt60_seconds)
    response[0] = np.linalg.norm(response) * 10 ** (direct_db / 20)
    return np.asarray(response, np.float32)
