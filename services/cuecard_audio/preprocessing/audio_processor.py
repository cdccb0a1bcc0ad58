"""Removes echo and noise from microphone audio with WebRTC's audio processing."""

import numpy as np
from pywebrtc_audio import EchoCanceller, NoiseSuppressor

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.double_talk_detector import BLOCK_SAMPLES, DoubleTalkDetector
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE

# Row indexes of the output. Whisper is more accurate without noise suppression, and Silero without
# echo cancellation, so each has its own row. The last two rows are flags.
ECHO_CANCELED_ROW = 0
DENOISED_ROW = 1
HAS_ECHO_ROW = 2
IS_ONLY_ECHO_ROW = 3
ROW_COUNT = 4

MAX_BATCH_SAMPLES = 24 * BLOCK_SAMPLES


class AudioProcessor:
    """Applies echo cancellation and noise suppression to one session's microphone stream."""

    def __init__(self) -> None:
        self._canceler = EchoCanceller(SAMPLE_RATE)
        self._suppressor = NoiseSuppressor(SAMPLE_RATE)
        self._detector = DoubleTalkDetector()
        self._pending = np.zeros((2, 0), np.float32)

    @property
    def is_converged(self) -> bool:
        return self._detector.is_converged

    def process_audio(
        self, near_end: Samples, far_end: Samples, *, is_quiet: bool = False
    ) -> Samples:
        """Return `ROW_COUNT` rows of output for the complete blocks, and buffer the remainder.

        `near_end` is the microphone's audio, and `far_end` is what the client played meanwhile.
        """
        buffered = np.concatenate([self._pending, [near_end, far_end]], axis=1)
        # WebRTC would pad a partial block with silence.
        sample_count = buffered.shape[1] // BLOCK_SAMPLES * BLOCK_SAMPLES
        (near_end, far_end), self._pending = buffered[:, :sample_count], buffered[:, sample_count:]
        rows = np.zeros((ROW_COUNT, sample_count), np.float32)
        rows[ECHO_CANCELED_ROW] = near_end
        rows[DENOISED_ROW] = (
            near_end if is_quiet or not sample_count else self._suppressor.process(near_end)
        )
        may_have_echo = self._detector.is_active or far_end.any()
        for offset in range(0, sample_count if may_have_echo else 0, MAX_BATCH_SAMPLES):
            batch = slice(offset, offset + MAX_BATCH_SAMPLES)
            self._cancel_echo(rows[:, batch], near_end[batch], far_end[batch], is_quiet=is_quiet)
        return rows

    def _cancel_echo(
        self, rows: Samples, near_end: Samples, far_end: Samples, *, is_quiet: bool
    ) -> None:
        flags = self._detector.classify_blocks(near_end, far_end, is_quiet=is_quiet)
        if self._detector.is_echo_absent:
            return
        canceled = self._canceler.process(near_end, far_end)
        if flags:
            has_echo, has_voice = (flag.repeat(BLOCK_SAMPLES) for flag in flags)
            rows[HAS_ECHO_ROW], rows[IS_ONLY_ECHO_ROW] = has_echo, has_echo & ~has_voice
            # The canceler attenuates speech, so it is bypassed where there is speech and no echo.
            np.copyto(rows[ECHO_CANCELED_ROW], canceled, where=has_echo | ~has_voice)
