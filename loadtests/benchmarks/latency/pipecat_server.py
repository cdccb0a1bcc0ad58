"""Serves Pipecat's standard local pipeline through the two Realtime audio events.

It runs in its own virtual environment. All options are Pipecat's defaults, except that Whisper uses
one beam and no timestamps for speed.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import (
    InputAudioRawFrame,
    OutputAudioRawFrame,
    TranscriptionFrame,
    TTSAudioRawFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.serializers.base_serializer import FrameSerializer
from pipecat.services.ollama.llm import OLLamaLLMService
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.settings import STTSettings, TTSSettings
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.services.tts_service import TTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.websocket.server import (
    SingleClientWebsocketServerParams,
    SingleClientWebsocketServerTransport,
)
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from loadtests.benchmarks.latency.peer_protocol import (
    WHISPER_DECODING_OPTIONS,
    WHISPER_MODEL_OPTIONS,
    WHISPER_SAMPLE_RATE,
    WIRE_SAMPLE_RATE,
    decode_audio_event,
    encode_audio_event,
)

TONE_PCM = (np.cos(np.arange(WIRE_SAMPLE_RATE // 4) / 10) * 8000).astype(np.int16).tobytes()


class RealtimeAudioSerializer(FrameSerializer):  # type: ignore[misc]
    """Converts between Pipecat audio frames and Realtime audio events."""

    def __init__(self) -> None:
        super().__init__()
        self._response_index = 0
        self._resampler = soxr.ResampleStream(
            WIRE_SAMPLE_RATE, WHISPER_SAMPLE_RATE, 1, "int16", quality="LQ"
        )

    async def start_response(self, *_: object) -> None:
        self._response_index += 1

    async def serialize(self, frame: Any) -> str | None:
        if not isinstance(frame, OutputAudioRawFrame):
            return None
        return encode_audio_event(frame.audio, self._response_index)

    async def deserialize(self, data: str | bytes) -> Any:
        samples = np.frombuffer(decode_audio_event(data), np.int16)
        pcm = self._resampler.resample_chunk(samples).tobytes()
        return InputAudioRawFrame(pcm, WHISPER_SAMPLE_RATE, 1) if pcm else None


class FakeSTTService(SegmentedSTTService):  # type: ignore[misc]
    """An STT service that returns a fixed transcript after a delay."""

    def __init__(self, delay_seconds: float) -> None:
        super().__init__(settings=STTSettings(model=None, language=None))
        self._delay_seconds = delay_seconds

    async def run_stt(self, audio: bytes) -> AsyncIterator[Any]:
        await asyncio.sleep(self._delay_seconds)
        yield TranscriptionFrame("Is that so?", "", "")


class FakeTTSService(TTSService):  # type: ignore[misc]
    """A TTS service that returns one tone per word after a delay."""

    def __init__(self, delay_seconds: float) -> None:
        settings = TTSSettings(model=None, voice=None, language=None)
        super().__init__(push_start_frame=True, push_stop_frames=True, settings=settings)
        self._delay_seconds = delay_seconds

    async def run_tts(self, text: str, context_id: str) -> AsyncIterator[Any]:
        await asyncio.sleep(self._delay_seconds)
        yield TTSAudioRawFrame(
            TONE_PCM * len(text.split()), WIRE_SAMPLE_RATE, 1, context_id=context_id
        )


def create_fake_models(delays: dict[str, float]) -> tuple[Any, Any, Any]:
    """Create fake STT and TTS services, and replace the turn model with a fixed timeout."""
    turn_strategies = UserTurnStrategies(stop=[SpeechTimeoutUserTurnStopStrategy()])
    return (
        FakeSTTService(delays["transcription_seconds"]),
        FakeTTSService(delays["synthesis_seconds"]),
        turn_strategies,
    )


def create_real_models(config: dict[str, Any]) -> tuple[Any, Any, Any]:
    stt = WhisperSTTService(
        **WHISPER_MODEL_OPTIONS, settings=WhisperSTTService.Settings(model=config["stt"])
    )
    stt._model.transcribe = partial(stt._model.transcribe, **WHISPER_DECODING_OPTIONS)
    voice_path = Path(config["voice"])
    tts = PiperTTSService(
        download_dir=voice_path.parent, settings=PiperTTSService.Settings(voice=voice_path.stem)
    )
    return stt, tts, None


def create_pipeline_worker(config: dict[str, Any], port: int) -> Any:
    serializer = RealtimeAudioSerializer()
    transport = SingleClientWebsocketServerTransport(
        SingleClientWebsocketServerParams(
            audio_in_enabled=True, audio_out_enabled=True, serializer=serializer
        ),
        host="127.0.0.1",
        port=port,
    )
    stt, tts, turn_strategies = (
        create_fake_models(config["fake_models"])
        if "fake_models" in config
        else create_real_models(config)
    )
    llm = OLLamaLLMService(
        base_url=config["llm_url"],
        api_key=config["llm_key"],
        settings=OLLamaLLMService.Settings(
            max_tokens=config["reply_tokens"], temperature=config["temperature"]
        ),
    )
    context = LLMContext()
    user, assistant = LLMContextAggregatorPair(
        context,
        user_params=LLMUserAggregatorParams(
            vad_analyzer=SileroVADAnalyzer(), user_turn_strategies=turn_strategies
        ),
    )

    async def reset_context(*_: object) -> None:
        context.set_messages([{"role": "system", "content": config["prompt"]}])

    transport.add_event_handler("on_client_connected", reset_context)
    assistant.add_event_handler("on_assistant_turn_started", serializer.start_response)
    return PipelineWorker(
        Pipeline([transport.input(), stt, user, llm, tts, transport.output(), assistant]),
        params=PipelineParams(
            audio_in_sample_rate=WHISPER_SAMPLE_RATE, audio_out_sample_rate=WIRE_SAMPLE_RATE
        ),
        idle_timeout_secs=None,
    )


async def serve(config: dict[str, Any]) -> None:
    if "fake_models" in config:
        logger.remove()
        logger.add(sys.stderr, level="WARNING")
    runner = WorkerRunner()
    await runner.add_workers(*(create_pipeline_worker(config, port) for port in config["ports"]))
    await runner.run()


if __name__ == "__main__":
    asyncio.run(serve(json.loads(sys.argv[1])))
