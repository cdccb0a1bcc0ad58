"""Estimates the echo's delay and gain, and distinguishes echo from near-end speech.

The echo canceler cannot do this: it leaks when the delay shifts, as it does at each reply, and it
mutes a person who talks over the agent. Magnitude spectra are robust to those shifts, and two
voices seldom share their harmonics.
"""

from typing import NamedTuple

import numpy as np
from numpy.fft import rfft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE

BLOCK_SAMPLES = SAMPLE_RATE // 100
MAX_DELAY_BLOCKS = 80
DELAY_JITTER_BLOCKS = 3
ECHO_TAIL_BLOCKS = 130
CONVERGENCE_BLOCKS = 200
AVERAGING_BLOCKS = 800
# The decay per block in a room with a reverberation time (RT60) of 0.8 s.
REVERB_DECAY = 10 ** (-3 / 80)
MIN_PLAYBACK_RMS = 0.003
NEGLIGIBLE_ECHO_LEVEL = 0.0005

_HANN_WINDOW = np.hanning(512).astype(np.float32)
_FREQUENCY_BINS = slice(3, 163)  # Up to 5 kHz.
_HARMONIC_BIN_COUNT = 40  # Up to 1.3 kHz, which is below most impact noise.
_SMOOTHING_KERNEL = np.ones(9, np.float32)
MIN_VOICE_TO_ECHO_RATIO = 4
MIN_RESIDUAL_TO_ECHO_RATIO = 0.25


class DoubleTalkFlags(NamedTuple):
    """Each array holds one flag per 10 ms block."""

    has_echo: NDArray[np.bool_]
    has_voice: NDArray[np.bool_]
    """The block contains a voice other than the echo."""


class DoubleTalkDetector:
    """Models the echo path by regressing near-end spectra on delayed far-end spectra."""

    def __init__(self) -> None:
        bin_count = _FREQUENCY_BINS.stop - _FREQUENCY_BINS.start
        self._overlap = np.zeros((2, len(_HANN_WINDOW) - BLOCK_SAMPLES), np.float32)
        self._far_end_spectra = np.zeros((MAX_DELAY_BLOCKS - 1, bin_count), np.float32)
        """Oldest first. Each includes the reverberation of the earlier ones."""
        self._near_end_mean = np.zeros(bin_count, np.float32)
        self._far_end_moments = np.zeros((3, MAX_DELAY_BLOCKS, bin_count), np.float32)
        """The means of far, far squared and far times near per delay, longest first."""
        self._averaged_blocks = self._played_blocks = 0
        self._blocks_since_playback = ECHO_TAIL_BLOCKS
        self._mean_echo_level = 0.0
        self._echo_free_blocks = 0
        """The count of blocks since playback began, for as long as the microphone stays quiet."""

    @property
    def is_converged(self) -> bool:
        return self._played_blocks >= CONVERGENCE_BLOCKS

    @property
    def is_active(self) -> bool:
        return self._blocks_since_playback < ECHO_TAIL_BLOCKS

    @property
    def is_echo_absent(self) -> bool:
        """There is no echo, as with headphones or a browser that cancels its own."""
        has_evidence = self.is_converged or self._echo_free_blocks >= MAX_DELAY_BLOCKS
        return has_evidence and self._mean_echo_level <= NEGLIGIBLE_ECHO_LEVEL

    def classify_blocks(
        self, near_end: Samples, far_end: Samples, *, is_quiet: bool
    ) -> DoubleTalkFlags | None:
        """Return the flags for a batch of blocks, or None if the echo is negligible."""
        blocks = far_end.reshape(-1, BLOCK_SAMPLES)
        audible_indexes = np.flatnonzero(
            np.square(blocks).sum(axis=1) > BLOCK_SAMPLES * MIN_PLAYBACK_RMS**2
        )
        self._blocks_since_playback += len(blocks)
        if len(audible_indexes):
            self._blocks_since_playback = len(blocks) - 1 - int(audible_indexes[-1])
            self._played_blocks += len(audible_indexes)
        if self._echo_free_blocks < MAX_DELAY_BLOCKS:
            is_echo_free = is_quiet and (self._echo_free_blocks or len(audible_indexes))
            self._echo_free_blocks = self._echo_free_blocks + len(blocks) if is_echo_free else 0
        # Otherwise a quick answer to a short question would be learned as its delayed echo.
        if not self.is_active or (self.is_echo_absent and not len(audible_indexes)):
            return None
        audio = np.hstack([self._overlap, [near_end, far_end]])
        self._overlap = audio[:, len(near_end) :]
        frames = sliding_window_view(audio, len(_HANN_WINDOW), axis=1)[:, ::BLOCK_SAMPLES]
        near_end_spectra, far_end_spectra = np.abs(
            rfft(frames * _HANN_WINDOW, norm="forward")[..., _FREQUENCY_BINS]
        )
        delayed_spectra = self._update_statistics(near_end_spectra, far_end_spectra)
        if is_quiet and self.is_echo_absent:
            return None
        echoes = self._estimate_echo(delayed_spectra)
        if self._mean_echo_level <= NEGLIGIBLE_ECHO_LEVEL:
            return None
        exceeds_echo = near_end_spectra > MIN_VOICE_TO_ECHO_RATIO * echoes
        residual = (near_end_spectra * exceeds_echo)[:, :_HARMONIC_BIN_COUNT]
        max_echo_levels = MIN_VOICE_TO_ECHO_RATIO * _compute_levels(echoes)
        min_residual_level = MIN_RESIDUAL_TO_ECHO_RATIO * self._mean_echo_level
        return DoubleTalkFlags(
            has_echo=_compute_levels(near_end_spectra) < max_echo_levels,
            has_voice=_compute_levels(residual) > min_residual_level,
        )

    def _update_statistics(self, near_end_spectra: Samples, far_end_spectra: Samples) -> Samples:
        """Update the running means, and return the far-end spectra by block, delay and bin."""
        block_count = len(near_end_spectra)
        far_end = np.concatenate([self._far_end_spectra, far_end_spectra])
        for index in range(MAX_DELAY_BLOCKS - 1, len(far_end)):
            np.maximum(far_end[index], far_end[index - 1] * REVERB_DECAY, out=far_end[index])
        self._far_end_spectra = far_end[block_count:]
        self._averaged_blocks = min(self._averaged_blocks + block_count, AVERAGING_BLOCKS)
        delayed_spectra, squares = (
            sliding_window_view(values, MAX_DELAY_BLOCKS, axis=0).swapaxes(1, 2)
            for values in (far_end, far_end**2)
        )
        sums = (
            delayed_spectra.sum(axis=0),
            squares.sum(axis=0),
            np.einsum("bdf,bf->df", delayed_spectra, near_end_spectra),
        )
        for mean, total in zip(
            (*self._far_end_moments, self._near_end_mean),
            (*sums, near_end_spectra.sum(0)),
            strict=True,
        ):
            mean *= 1 - block_count / self._averaged_blocks
            mean += total / self._averaged_blocks
        return delayed_spectra

    def _estimate_echo(self, delayed_spectra: Samples) -> Samples:
        """Return the predicted echo spectrum of each block, at the delay that fits best."""
        far_end_mean, squares, products = self._far_end_moments
        covariance = products - far_end_mean * self._near_end_mean
        variance = squares - far_end_mean**2
        correlations = covariance.sum(axis=1) / np.sqrt(np.abs(variance.sum(axis=1)) + 1e-12)
        delay = int(np.argmax(correlations))
        gain = np.convolve(covariance[delay], _SMOOTHING_KERNEL, "same").clip(0) / (
            np.convolve(np.abs(variance[delay]), _SMOOTHING_KERNEL, "same") + 1e-12
        )
        self._mean_echo_level = float(np.sqrt(np.sum(gain**2 * squares[delay])))
        nearby_delays = slice(max(0, delay - DELAY_JITTER_BLOCKS), delay + DELAY_JITTER_BLOCKS + 1)
        echoes: Samples = gain * delayed_spectra[:, nearby_delays].max(axis=1)
        return echoes


def _compute_levels(spectra: Samples) -> Samples:
    return np.asarray(np.sqrt(np.square(spectra).sum(axis=1)))
