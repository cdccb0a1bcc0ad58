"""Serves a LiveKit Agents session through the two Realtime audio events, with no LiveKit server.

It runs in its own virtual environment. All options are the defaults of a self-hosted agent. LiveKit
has no plugin of its own for a local Whisper or Piper, so they are adapted here.
"""

import asyncio
import json
import logging
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import soxr
from faster_whisper import WhisperModel
from livekit import rtc
from livekit.agents import (
    DEFAULT_API_CONNECT_OPTIONS,
    Agent,
    AgentSession,
    inference,
    stt,
    tts,
    utils,
)
from livekit.agents.voice import io
from livekit.plugins import openai
from piper_tts import PiperVoice
from websockets.asyncio.server import ServerConnection, serve

from loadtests.benchmarks.latency.peer_protocol import (
    WHISPER_DECODING_OPTIONS,
    WHISPER_MODEL_OPTIONS,
    WHISPER_SAMPLE_RATE,
    WIRE_SAMPLE_RATE,
    decode_audio_event,
    encode_audio_event,
)

BYTES_PER_SECOND = 2 * WIRE_SAMPLE_RATE
CHUNK_BYTES = BYTES_PER_SECOND // 25
MAX_LEAD_SECONDS = 0.07


class WhisperSTT(stt.STT):  # type: ignore[misc]
    """Transcribes each segment that the session's VAD detects."""

    def __init__(self, model_path: str) -> None:
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))
        self._whisper = WhisperModel(model_path, **WHISPER_MODEL_OPTIONS)

    async def _recognize_impl(self, buffer: Any, **_: object) -> Any:
        text = await asyncio.to_thread(self._transcribe_frame, utils.merge_frames(buffer))
        return stt.SpeechEvent(
            stt.SpeechEventType.FINAL_TRANSCRIPT,
            alternatives=[stt.SpeechData(language="en", text=text)],
        )

    def _transcribe_frame(self, frame: Any) -> str:
        samples = np.frombuffer(frame.data, np.int16).astype(np.float32) / 32768
        samples = soxr.resample(samples, frame.sample_rate, WHISPER_SAMPLE_RATE)
        segments, _ = self._whisper.transcribe(samples, language="en", **WHISPER_DECODING_OPTIONS)
        return "".join(segment.text for segment in segments).strip()


class PiperTTS(tts.TTS):  # type: ignore[misc]
    """Synthesizes each sentence that the session's tokenizer emits."""

    def __init__(self, model_path: str) -> None:
        self.voice = PiperVoice.load(model_path)
        super().__init__(
            capabilities=tts.TTSCapabilities(streaming=False),
            sample_rate=self.voice.config.sample_rate,
            num_channels=1,
        )

    def synthesize(self, text: str, *, conn_options: Any = DEFAULT_API_CONNECT_OPTIONS) -> Any:
        return PiperStream(tts=self, input_text=text, conn_options=conn_options)


class PiperStream(tts.ChunkedStream):  # type: ignore[misc]
    """Emits one request's audio, chunk by chunk as Piper returns it."""

    async def _run(self, output_emitter: Any) -> None:
        output_emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=self._tts.sample_rate,
            num_channels=1,
            mime_type="audio/pcm",
        )
        chunks = self._tts.voice.synthesize(self.input_text)
        while chunk := await asyncio.to_thread(lambda: next(chunks, None)):
            output_emitter.push(chunk.audio_int16_bytes)
            output_emitter.flush()


class WebSocketAudioInput(io.AudioInput):  # type: ignore[misc]
    """Yields the frames that are put in `frames`."""

    def __init__(self) -> None:
        super().__init__(label="WebSocket")
        self.frames: asyncio.Queue[Any] = asyncio.Queue()

    async def __anext__(self) -> Any:
        return await self.frames.get()


class WebSocketAudioOutput(io.AudioOutput):  # type: ignore[misc]
    """Sends audio in real time, and can be paused and interrupted like a room's output."""

    def __init__(self, socket: ServerConnection) -> None:
        super().__init__(
            label="WebSocket",
            capabilities=io.AudioOutputCapabilities(pause=True),
            sample_rate=WIRE_SAMPLE_RATE,
        )
        self._socket = socket
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        """None marks the end of a segment, which is one reply."""
        self._is_capturing = self._is_paused = self._is_interrupted = False
        self._state_changed = asyncio.Event()

    async def capture_frame(self, frame: Any) -> None:
        await super().capture_frame(frame)
        self._is_capturing, pcm = True, bytes(frame.data)
        for offset in range(0, len(pcm), CHUNK_BYTES):
            self._chunks.put_nowait(pcm[offset : offset + CHUNK_BYTES])

    def flush(self) -> None:
        super().flush()
        if self._is_capturing:
            self._is_capturing = False
            self._chunks.put_nowait(None)

    def clear_buffer(self) -> None:
        self._is_interrupted = self._pending_playback_count > 0
        self._state_changed.set()

    def pause(self) -> None:
        self._is_paused = True

    def resume(self) -> None:
        self._is_paused = False
        self._state_changed.set()

    async def send_segments(self) -> None:
        while True:
            position = await self._send_segment()
            is_interrupted, self._is_interrupted = self._is_interrupted, False
            self.on_playback_finished(playback_position=position, interrupted=is_interrupted)

    async def _send_segment(self) -> float:
        """Return the seconds of audio that were sent."""
        position = drains_at = 0.0
        while pcm := await self._chunks.get():
            while self._is_paused and not self._is_interrupted:
                self._state_changed.clear()
                await self._state_changed.wait()
            if self._is_interrupted:
                continue
            if not position:
                self.on_playback_started(created_at=time.time())
            await self._socket.send(encode_audio_event(pcm, self.captured_playout_segments))
            position += len(pcm) / BYTES_PER_SECOND
            drains_at = max(drains_at, time.time()) + len(pcm) / BYTES_PER_SECOND
            await asyncio.sleep(drains_at - MAX_LEAD_SECONDS - time.time())
        return position


async def run_session(
    config: dict[str, Any], models: dict[str, Any], socket: ServerConnection
) -> None:
    session = AgentSession(
        **models,
        # Outside LiveKit Cloud these are the defaults. Naming them rules out cloud inference.
        turn_handling={
            "turn_detection": inference.TurnDetector(version="v1-mini"),
            "interruption": {"mode": "vad"},
        },
    )
    session.on("conversation_item_added", lambda event: logging.info("%r", event.item))
    session.input.audio = audio_input = WebSocketAudioInput()
    session.output.audio = audio_output = WebSocketAudioOutput(socket)
    sender_task = asyncio.create_task(audio_output.send_segments())
    try:
        await session.start(Agent(instructions=config["prompt"]))
        async for message in socket:
            pcm = decode_audio_event(message)
            audio_input.frames.put_nowait(rtc.AudioFrame(pcm, WIRE_SAMPLE_RATE, 1, len(pcm) // 2))
    finally:
        await session.aclose()
        sender_task.cancel()


async def serve_sessions(config: dict[str, Any]) -> None:
    models = {
        "stt": WhisperSTT(config["stt"]),
        "tts": PiperTTS(config["voice"]),
        "llm": openai.LLM(
            model="local",
            base_url=config["llm_url"],
            api_key=config["llm_key"],
            temperature=config["temperature"],
            extra_body={"max_tokens": config["reply_tokens"]},
        ),
    }
    (port,) = config["ports"]
    async with serve(partial(run_session, config, models), "127.0.0.1", port) as server:
        await server.serve_forever()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(serve_sessions(json.loads(sys.argv[1])))
