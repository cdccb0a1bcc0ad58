"""The client that measures voice-to-voice latency of Cuecard and of its peers.

It requires only the two Realtime audio events.
"""

import asyncio
import base64
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from cuecard.concurrency.tasks import run_in_background
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE, decode_pcm16
from cuecard.settings import Settings
from cuecard_cli.client.connections import RealtimeClient, RealtimeEvent, open_realtime
from cuecard_cli.devices.wav import FRAME_BYTES, FRAME_SECONDS
from testkit.clients.filler_detector import FillerDetector
from testkit.datasets.speech import Clip

MIN_AUDIBLE_AMPLITUDE = 0.01
REPLY_TIMEOUT_SECONDS = 12
POLL_INTERVAL_SECONDS = 0.05
# Audio this soon after the end of the voice may be a false start that is about to stop.
YIELD_SECONDS = 0.5
MIN_SILENCE_SECONDS = 0.05
# A caption follows the 40 ms chunk in which its audio begins.
MAX_CAPTION_LAG_SECONDS = 0.045
CLAUSE_END_PATTERN = re.compile(r"[,;:.!?…—]\W*$")


@dataclass(frozen=True)
class Caption:
    """The text of one synthesized part of a reply, and the time at which it starts to play."""

    text: str
    starts_at: float


@dataclass(frozen=True)
class Silence:
    """A silence within a reply, from either a pause or late audio."""

    seconds: float
    caption_index: int | None
    """The caption that precedes it, or None if it is in the middle of a caption's audio."""
    ends_clause: bool
    """That caption ends in punctuation. A reply that was split at a word limit is in mid-clause."""


@dataclass
class TurnMeasurement:
    """The timestamps and transcripts of one spoken turn."""

    clip: Clip
    voice_ended_at: float = float("inf")
    first_audio_at: float | None = None
    transcripts: dict[str, str] = field(default_factory=dict)
    stages: dict[str, float] = field(default_factory=dict)
    last_audio_at: float = 0
    captions: list[Caption] = field(default_factory=list)
    silent_intervals: list[tuple[float, float]] = field(default_factory=list)

    @property
    def is_cut_off(self) -> bool:
        return self.first_audio_at is not None and self.first_audio_at < self.voice_ended_at

    @property
    def latency_seconds(self) -> float | None:
        """The time from the last voiced input sample to the first audible output sample.

        It is None for a turn that was cut off, whose latency would be misleadingly low.
        """
        if self.first_audio_at is None or self.is_cut_off:
            return None
        return self.first_audio_at - self.voice_ended_at

    def record_audio(self, pcm: bytes, starts_at: float, caption: str) -> None:
        if caption:
            self.captions.append(Caption(caption, starts_at))
        indexes = np.flatnonzero(np.abs(decode_pcm16(pcm)) > MIN_AUDIBLE_AMPLITUDE)
        if not len(indexes):
            return
        times = starts_at + indexes / REALTIME_SAMPLE_RATE
        self.first_audio_at = self.first_audio_at or float(times[0])
        times = np.insert(times, 0, self.last_audio_at or times[0])
        for index in np.flatnonzero(np.diff(times) > MIN_SILENCE_SECONDS):
            self.silent_intervals.append((float(times[index]), float(times[index + 1])))
        self.last_audio_at = float(times[-1])

    def list_silences(self) -> list[Silence]:
        silences = []
        for start, end in self.silent_intervals:
            indexes = (
                index
                for index, following in enumerate(self.captions[1:])
                if start <= following.starts_at <= end + MAX_CAPTION_LAG_SECONDS
            )
            index = next(indexes, None)
            text = "" if index is None else self.captions[index].text
            silences.append(
                Silence(round(end - start, 3), index, bool(CLAUSE_END_PATTERN.search(text)))
            )
        return silences


class LatencyClient:
    """Streams microphone audio in real time and simulates playback of the reply.

    A response belongs to the turn in which it began, even if its audio continues into the next.
    """

    def __init__(
        self, realtime: RealtimeClient, quiet_seconds: float, *, is_muted: bool = False
    ) -> None:
        self.realtime = realtime
        self.is_muted = is_muted
        """If set, no silence is sent between clips."""
        self._quiet_seconds = quiet_seconds
        self._turn: TurnMeasurement | None = None
        self._turns_by_response_id: dict[str, TurnMeasurement | None] = {}
        self._is_response_open = False
        self._pending_pcm = b""
        self._pending_caption = ""
        self._playback_ends_at = 0.0
        self._filler_detector = FillerDetector()
        self.replies: asyncio.Queue[str] = asyncio.Queue()

    async def speak_clip(self, clip: Clip) -> TurnMeasurement:
        """Send `clip`, then wait until its reply has been played."""
        await self.wait_for_reply(turn := self.start_clip(clip))
        await self.wait_for_silence()
        return turn

    def start_clip(self, clip: Clip) -> TurnMeasurement:
        self._turn, self._pending_pcm = TurnMeasurement(clip), clip.pcm
        return self._turn

    async def wait_for_reply(self, turn: TurnMeasurement) -> None:
        """Wait for audio that follows the end of the voice, or for `REPLY_TIMEOUT_SECONDS`."""
        await _wait_until(
            lambda: (
                turn.last_audio_at > turn.voice_ended_at + YIELD_SECONDS
                or time.time() > turn.voice_ended_at + REPLY_TIMEOUT_SECONDS
            )
        )

    async def wait_for_response_end(self, max_playback_seconds: float) -> None:
        """Wait for `response.done`, but only until the reply has played for that many seconds."""
        started_at = (self._turn and self._turn.first_audio_at) or time.time()
        await _wait_until(
            lambda: not self._is_response_open or time.time() > started_at + max_playback_seconds
        )

    async def wait_for_silence(self) -> None:
        """Wait until the clip and the response have ended, and `quiet_seconds` after playback."""
        await _wait_until(
            lambda: (
                not (self._pending_pcm or self._is_response_open)
                and time.time() > self._playback_ends_at + self._quiet_seconds
            )
        )

    async def stream_microphone(self) -> NoReturn:
        frame_time = time.time()
        while True:
            if self._turn and self._pending_pcm is self._turn.clip.pcm:
                self._turn.voice_ended_at = frame_time + self._turn.clip.voice_end_seconds
            frame = self._pending_pcm[:FRAME_BYTES]
            self._pending_pcm = self._pending_pcm[FRAME_BYTES:]
            frame_time += FRAME_SECONDS
            await asyncio.sleep(frame_time - time.time())  # Send when the frame ends.
            if frame or not self.is_muted:
                await self.realtime.send_audio(frame.ljust(FRAME_BYTES, b"\0"))

    async def receive_events(self) -> NoReturn:
        while True:
            self.handle_event(await self.realtime.receive(), time.time())

    def handle_event(self, event: RealtimeEvent, now: float) -> None:
        self._filler_detector.handle_event(event)
        turn = self._turn
        if response_id := event.get("response_id") or event.get("response", {}).get("id"):
            turn = self._turns_by_response_id.setdefault(response_id, turn)
        match event["type"]:
            case "error":
                raise RuntimeError(event["error"]["message"])
            case "response.created":
                self._is_response_open, self._pending_caption = True, ""
            case "response.output_audio_transcript.delta" if not self._filler_detector.is_playing:
                self._pending_caption += event["delta"]
            case "response.output_audio.delta" if not self._filler_detector.is_playing:
                self._schedule_playback(base64.b64decode(event["delta"]), turn, now)
            case "conversation.item.input_audio_transcription.completed" if turn:
                turn.transcripts[event["item_id"]] = event["transcript"]
            case "response.done":
                self._is_response_open = False
                if event["response"]["status"] == "completed":
                    self.replies.put_nowait(
                        event["response"]["output"][0]["content"][0]["transcript"]
                    )
            case "cuecard.timing" if turn:
                turn.stages = turn.stages or event["stages"]

    def _schedule_playback(self, pcm: bytes, turn: TurnMeasurement | None, now: float) -> None:
        starts_at = max(now, self._playback_ends_at)
        self._playback_ends_at = starts_at + len(pcm) / BYTES_PER_SAMPLE / REALTIME_SAMPLE_RATE
        caption, self._pending_caption = self._pending_caption, ""
        if turn:
            turn.record_audio(pcm, starts_at, caption)


async def _wait_until(is_done: Callable[[], bool]) -> None:
    while not is_done():  # noqa: ASYNC110 - the conditions depend on the time
        await asyncio.sleep(POLL_INTERVAL_SECONDS)


@asynccontextmanager
async def open_latency_client(
    url: str,
    *,
    token: str | None = None,
    quiet_seconds: float = 1.2,
    scenario: str = "free-conversation",
    is_muted: bool = False,
) -> AsyncIterator[LatencyClient]:
    settings = Settings.model_validate({"url": url, "token": token})
    async with open_realtime(settings, model=scenario, events="cuecard") as realtime:
        client = LatencyClient(realtime, quiet_seconds, is_muted=is_muted)
        async with run_in_background(client.stream_microphone(), client.receive_events()):
            await asyncio.sleep(quiet_seconds)
            yield client
