"""Aligns the audio that the client plays with the clock of its microphone."""

import math
from collections import deque

import numpy as np

from cuecard.media.pcm import Samples, decode_pcm16
from cuecard.messages.audio_input import SpeakerAudio
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE, Resampler

MAX_CLOCK_DRIFT_RATIO = 300e-6
MAX_MICROPHONE_GAP_SECONDS = 0.3
MAX_CHUNK_GAP_SECONDS = 0.005
SPEAKING_HANGOVER_SECONDS = 0.5
MAX_CAPTIONS = 4


class EchoReference:
    """Buffers the far-end signal. Times are on `web`'s clock, which stamps both streams."""

    def __init__(self) -> None:
        self._resampler = Resampler()
        self._buffer: Samples = np.zeros(0, np.float32)
        """The buffer starts at the microphone's next sample."""
        self._buffer_starts_at = math.inf
        """That sample would reach `web` at this time, given the minimum network latency."""
        self._ends_at = self._reply_continues_at = -math.inf
        self._captions: deque[str] = deque(maxlen=MAX_CAPTIONS)

    @property
    def recent_text(self) -> str:
        return " ".join(self._captions)

    @property
    def is_agent_speaking(self) -> bool:
        """The agent is in the middle of a reply, so the user's words may be a backchannel."""
        return self._buffer_starts_at < self._reply_continues_at + SPEAKING_HANGOVER_SECONDS

    @property
    def is_reply_ending(self) -> bool:
        return self._buffer_starts_at < self._ends_at and not self.is_agent_speaking

    def append_audio(self, chunk: SpeakerAudio) -> None:
        samples = decode_pcm16(chunk.pcm)
        if chunk.plays_at > self._ends_at + MAX_CHUNK_GAP_SECONDS:
            delay_seconds = chunk.plays_at - self._buffer_starts_at
            offset = round(np.clip(delay_seconds, 0, 2 * MAX_MICROPHONE_GAP_SECONDS) * SAMPLE_RATE)
            self._buffer = np.pad(self._buffer, (0, max(0, offset - len(self._buffer))))
        self._ends_at = chunk.plays_at + len(samples) / chunk.sample_rate
        self._reply_continues_at = -math.inf if chunk.ending else self._ends_at
        chunks = [self._buffer, self._resampler.resample(samples, chunk.sample_rate)]
        self._buffer = np.concatenate(chunks)[-2 * SAMPLE_RATE :]  # The microphone may be off.
        self._captions.extend(filter(None, [chunk.caption]))

    def read_aligned_samples(self, sample_count: int, received_at: float) -> Samples:
        """Consume the audio that played during the microphone's next `sample_count` samples."""
        duration_seconds = sample_count / SAMPLE_RATE
        started_at = received_at - duration_seconds
        follows_gap = started_at > self._buffer_starts_at + MAX_MICROPHONE_GAP_SECONDS
        if follows_gap or self._buffer_starts_at == math.inf:
            remaining_count = round(max(0, self._ends_at - started_at) * SAMPLE_RATE)
            self._buffer_starts_at = started_at
            self._buffer = self._buffer[max(0, len(self._buffer) - remaining_count) :]
        self._buffer_starts_at = min(
            self._buffer_starts_at + duration_seconds * (1 + MAX_CLOCK_DRIFT_RATIO), received_at
        )
        far_end, self._buffer = self._buffer[:sample_count], self._buffer[sample_count:]
        missing_count = sample_count - len(far_end)
        return np.pad(far_end, (0, missing_count)) if missing_count else far_end
