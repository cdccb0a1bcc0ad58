"""A client in a simulated room, whose playback feeds back into its microphone."""

import asyncio
import base64
import time
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from cuecard.media.pcm import (
    BYTES_PER_SAMPLE,
    REALTIME_SAMPLE_RATE,
    Samples,
    decode_pcm16,
    encode_pcm16,
)
from cuecard_cli.client.connections import RealtimeClient
from cuecard_cli.devices.wav import FRAME_BYTES, FRAME_SECONDS
from loadtests.benchmarks.echo.room_simulator import RoomSimulator, scale_to_rms
from testkit.datasets.speech import Clip

FRAME_SAMPLES = FRAME_BYTES // BYTES_PER_SAMPLE


@dataclass
class ReplyPlayback:
    """The playback timestamps and final status of one reply."""

    started_at: float | None = None
    paused_at: float | None = None
    """The time at which playback first paused before the end of the reply."""
    status: str | None = None


class EchoClient:
    """Never flushes its playback buffer, like a client that knows only the two audio events."""

    def __init__(self, realtime: RealtimeClient, room: RoomSimulator | None) -> None:
        self._realtime = realtime
        self._room = room
        self._frame_started_at = time.time()
        self._playback_buffer: Samples = np.zeros(0, np.float32)
        self._pending_speech: Samples = np.zeros(0, np.float32)
        self.replies: list[ReplyPlayback] = []
        self.transcripts: list[str] = []

    @property
    def is_speaking(self) -> bool:
        return len(self._pending_speech) > 0

    def speak_clip(self, clip: Clip) -> float:
        """Queue `clip` for the microphone, and return the time at which its speech starts."""
        trimmed = decode_pcm16(clip.pcm)[
            : round((clip.voice_end_seconds + 0.1) * REALTIME_SAMPLE_RATE)
        ]
        skipped_seconds = max(0, clip.voice_start_seconds - 0.1)
        self._pending_speech = scale_to_rms(
            trimmed[round(skipped_seconds * REALTIME_SAMPLE_RATE) :], REALTIME_SAMPLE_RATE
        )
        return self._frame_started_at + clip.voice_start_seconds - skipped_seconds

    async def stream_microphone(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._frame_started_at + FRAME_SECONDS - time.time())
            self._frame_started_at += FRAME_SECONDS
            played, self._playback_buffer = _split_frame(self._playback_buffer)
            speech, self._pending_speech = _split_frame(self._pending_speech)
            near_end = speech + self._room.simulate_microphone(played) if self._room else speech
            await self._realtime.send_audio(encode_pcm16(near_end))

    async def receive_events(self) -> NoReturn:
        while True:
            match await self._realtime.receive():
                case {"type": "error", "error": error}:
                    raise RuntimeError(error["message"])
                case {"type": "response.created"}:
                    self.replies.append(ReplyPlayback())
                case {"type": "response.output_audio.delta", "delta": delta}:
                    self._queue_playback(decode_pcm16(base64.b64decode(delta)))
                case {"type": "cuecard.state", "state": "listening"} if self.replies:
                    if (reply := self.replies[-1]).status != "completed" and not reply.paused_at:
                        reply.paused_at = (
                            self._frame_started_at
                            + len(self._playback_buffer) / REALTIME_SAMPLE_RATE
                        )
                case {"type": "response.done", "response": {"status": status}}:
                    self.replies[-1].status = status
                case {
                    "type": "conversation.item.input_audio_transcription.completed",
                    "transcript": text,
                }:
                    self.transcripts.append(text)

    def _queue_playback(self, samples: Samples) -> None:
        gap_samples = round((time.time() - self._frame_started_at) * REALTIME_SAMPLE_RATE) - len(
            self._playback_buffer
        )
        self._playback_buffer = np.concatenate(
            [np.pad(self._playback_buffer, (0, max(0, gap_samples))), samples]
        )
        self.replies[-1].started_at = self.replies[-1].started_at or time.time()


def _split_frame(samples: Samples) -> tuple[Samples, Samples]:
    return np.pad(samples[:FRAME_SAMPLES], (0, max(0, FRAME_SAMPLES - len(samples)))), samples[
        FRAME_SAMPLES:
    ]
