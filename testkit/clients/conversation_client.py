"""A client that sends text and voice turns, resumes its session and records completed turns."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NoReturn

from cuecard.concurrency.tasks import run_in_background
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE
from cuecard.settings import Settings
from cuecard_cli.client.connections import RealtimeClient, RealtimeEvent, open_realtime
from testkit.clients.filler_detector import FillerDetector
from testkit.datasets.speech import Clip, load_clips

CHUNK_SECONDS = 0.1
CHUNK_BYTES = round(REALTIME_SAMPLE_RATE * CHUNK_SECONDS) * BYTES_PER_SAMPLE
LEADING_SILENCE = bytes(3 * CHUNK_BYTES)
ABNORMAL_CLOSE_CODE = 4000


def load_short_clips(data_directory: Path) -> list[Clip]:
    """Load clips with at least 1 s of speech that ends within 2.5 s.

    A single word spoken over a reply could be classified as echo.
    """
    return [
        clip
        for clip in load_clips(data_directory)
        if clip.voice_start_seconds + 1 < clip.voice_end_seconds < 2.5
    ]


@dataclass
class Exchange:
    """One user turn and its reply, as the client observed them."""

    started_at: float
    user_text: str | None = None
    """The user's text as the server reported it. It is empty if the turn must be repeated."""
    response_id: str | None = None
    first_audio_at: float | None = None
    """The time of the first reply audio, excluding fillers."""
    silence_ended_at: float | None = None
    """The time of the first audio, including fillers."""
    reply: str | None = None
    """The reply's transcript, set only if playback completed."""
    is_lost: bool = False

    @property
    def is_finished(self) -> bool:
        return self.is_lost or self.reply is not None

    @property
    def is_answered(self) -> bool:
        return bool(self.user_text) and self.reply is not None

    @property
    def is_playing(self) -> bool:
        return self.first_audio_at is not None and not self.is_finished


class ConversationClient:
    """Runs turns on one Realtime session and counts the events that it receives."""

    def __init__(self, realtime: RealtimeClient, timeout_seconds: float) -> None:
        self.realtime = realtime
        self.timeout_seconds = timeout_seconds
        self.session_id = ""
        self.event_counts: Counter[str] = Counter()
        """Counts events by type, and error events also by code."""
        self.errors: list[str] = []
        self.completed_exchanges: list[Exchange] = []
        self.last_reply_text = ""
        self._exchange = Exchange(0)
        self._event_received = asyncio.Event()
        self._filler_detector = FillerDetector()
        self._microphone_lock = asyncio.Lock()

    async def wait_until(self, predicate: Callable[[], object]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.timeout_seconds):
                while not predicate():
                    self._event_received.clear()
                    await self._event_received.wait()
        return bool(predicate())

    async def wait_for_next_event(self, event_type: str) -> bool:
        initial_count = self.event_counts[event_type]
        return await self.wait_until(lambda: self.event_counts[event_type] > initial_count)

    async def start_text_turn(self, text: str) -> Exchange:
        """Send `text` and return as soon as the reply starts to play."""
        exchange = self._exchange = Exchange(time.monotonic())
        await self.realtime.send_text(text)
        await self.wait_until(lambda: exchange.first_audio_at or exchange.is_finished)
        return exchange

    async def run_text_turn(self, text: str) -> Exchange:
        exchange = await self.start_text_turn(text)
        return await self._finish_exchange(exchange) if exchange.first_audio_at else exchange

    async def run_voice_turn(self, clip: Clip, speed: float = 1) -> Exchange:
        exchange = self._exchange = Exchange(time.monotonic())
        async with run_in_background(self._stream_audio(LEADING_SILENCE + clip.pcm, speed)):
            await asyncio.sleep(
                (
                    clip.voice_end_seconds
                    + len(LEADING_SILENCE) / BYTES_PER_SAMPLE / REALTIME_SAMPLE_RATE
                )
                / speed
            )
            return await self._finish_exchange(exchange)

    async def reconnect(self) -> bool:
        initial_count = self.event_counts["cuecard.resumable"]
        await self.realtime.close(ABNORMAL_CLOSE_CODE)
        return await self.wait_until(lambda: self.event_counts["cuecard.resumable"] > initial_count)

    async def receive_events(self) -> NoReturn:
        while True:
            event = await self.realtime.receive()
            self.event_counts[event["type"]] += 1
            self._filler_detector.handle_event(event)
            self._handle_event(event, self._exchange)
            self._event_received.set()

    async def send_silence(self) -> NoReturn:
        """Send silence between turns, as a live microphone does."""
        while True:
            async with self._microphone_lock:
                await self.realtime.send_audio(bytes(CHUNK_BYTES))
                await asyncio.sleep(CHUNK_SECONDS)

    async def _finish_exchange(self, exchange: Exchange) -> Exchange:
        await self.wait_until(lambda: exchange.is_finished)
        if exchange.is_answered:
            self.completed_exchanges.append(exchange)
        self._exchange = Exchange(0)
        return exchange

    async def _stream_audio(self, pcm: bytes, speed: float) -> None:
        """Send `pcm` at `speed` times real time, followed by silence.

        The silence is sent in real time, or the backlog of a slow server would grow without limit.
        """
        async with self._microphone_lock:
            next_chunk_at = time.monotonic()
            for index in count():
                chunk = pcm[index * CHUNK_BYTES :][:CHUNK_BYTES]
                await self.realtime.send_audio(chunk.ljust(CHUNK_BYTES, b"\0"))
                next_chunk_at += CHUNK_SECONDS / (speed if chunk else 1)
                await asyncio.sleep(next_chunk_at - time.monotonic())

    def _handle_event(self, event: RealtimeEvent, exchange: Exchange) -> None:
        match event["type"]:
            case "session.created":
                self.session_id, exchange.is_lost = event["session"]["id"], True
            case "error":
                self.errors.append(f"{event['error']['code']}: {event['error']['message']}")
                self.event_counts[event["error"]["code"]] += 1
            case "input_audio_buffer.speech_started":
                exchange.response_id = exchange.reply = None
            case "conversation.item.added" if event["item"]["role"] == "user":
                part = event["item"]["content"][0]
                exchange.user_text = part.get("text") or part["transcript"]
            case "response.created" if exchange.user_text is not None and not exchange.is_finished:
                exchange.response_id, exchange.first_audio_at = event["response"]["id"], None
            case "response.output_audio.delta" if event["response_id"] == exchange.response_id:
                exchange.silence_ended_at = exchange.silence_ended_at or time.monotonic()
                if not self._filler_detector.is_playing:
                    exchange.first_audio_at = exchange.first_audio_at or time.monotonic()
            case "response.done":
                response = event["response"]
                self.last_reply_text = response["output"][0]["content"][0]["transcript"]
                if response["id"] == exchange.response_id:
                    exchange.is_lost |= response["status"] == "failed"
                    exchange.reply = (
                        self.last_reply_text if response["status"] == "completed" else None
                    )


@asynccontextmanager
async def open_conversation_client(
    url: str, *, token: str | None = None, timeout_seconds: float = 15, **query: str | None
) -> AsyncIterator[ConversationClient]:
    settings = Settings.model_validate({"url": url, "token": token})
    async with open_realtime(settings, events="cuecard", resume="new", **query) as realtime:
        client = ConversationClient(realtime, timeout_seconds)
        async with run_in_background(client.receive_events()):
            if not await client.wait_until(lambda: client.event_counts["cuecard.resumable"]):
                raise RuntimeError(f"No session opened within {timeout_seconds} s: {client.errors}")
            yield client
