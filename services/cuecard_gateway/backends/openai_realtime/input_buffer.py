"""Streams the user's audio to the Realtime API's input buffer while the user speaks."""

import base64
from typing import Protocol

import numpy as np
import soxr

from cuecard.media.pcm import REALTIME_SAMPLE_RATE
from cuecard.messages.speech_events import SpeechAudio

MIN_COMMIT_SAMPLES = REALTIME_SAMPLE_RATE // 10  # The server rejects a commit of less than 100 ms.


class SendEvent(Protocol):
    """Queues a client event on the connection."""

    def __call__(self, event_type: str, **fields: object) -> None: ...


class InputAudioBuffer:
    """Resamples one turn's audio frames, and appends them to the server's input buffer."""

    def __init__(self, first_frame: SpeechAudio, send: SendEvent) -> None:
        self.turn_id = first_frame.turn
        self.is_intact = True
        """False if part of the audio is missing, in which case the turn is sent as text."""
        self._send = send
        self._frame_count = 0
        self._buffered_samples = 0
        self._resampler = soxr.ResampleStream(
            first_frame.sample_rate, REALTIME_SAMPLE_RATE, 1, "int16", "LQ"
        )

    def can_commit(self, turn_id: str | None) -> bool:
        has_audio = self._buffered_samples >= MIN_COMMIT_SAMPLES
        return turn_id == self.turn_id and self.is_intact and has_audio

    def push_audio(self, frame: SpeechAudio) -> None:
        self.is_intact &= frame.sequence == self._frame_count
        self._frame_count += 1
        samples = self._resampler.resample_chunk(np.frombuffer(frame.pcm, np.int16))
        if self.is_intact and len(samples):
            self._buffered_samples += len(samples)
            self._send("input_audio_buffer.append", audio=base64.b64encode(samples).decode())

    def commit(self) -> None:
        self._buffered_samples = 0
        self._send("input_audio_buffer.commit")

    def clear(self) -> None:
        if self._buffered_samples:
            self._send("input_audio_buffer.clear")
