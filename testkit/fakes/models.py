"""Runs a service on fake models with zero or fixed latency: `python -m testkit.fakes.models`."""

import argparse
import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import cycle

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from cuecard.inference.openai_client import create_api_client
from cuecard.media.pcm import REALTIME_SAMPLE_RATE, Samples, encode_pcm16
from cuecard.runtime.context import RunningService, Runtime, ServiceFactory
from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http
from cuecard.runtime.runner import run_services
from cuecard.settings import load_settings
from cuecard_audio.stt.protocol import Transcript
from cuecard_gateway import service as gateway
from cuecard_gateway.llama_cpp.slot_allocator import SLOT_PINNING_TAG
from cuecard_gateway.llm.openai_compatible import OpenAICompatibleLLM
from cuecard_gateway.model_factory import CascadeModels
from cuecard_gateway.tts.protocol import TTS, SynthesizedAudio
from cuecard_gateway.tts.voice_registry import VoiceRegistry

SLOT_COUNT = 128
TONE_PCM = encode_pcm16((np.cos(np.arange(REALTIME_SAMPLE_RATE // 4) / 10) / 4).astype(np.float32))


@dataclass(frozen=True)
class FakeModelConfig:
    """The latencies and the output of the fake models."""

    transcription_seconds: float = 0
    first_token_seconds: float = 0
    next_token_seconds: float = 0
    synthesis_seconds: float = 0
    reply: str = "Yes, that is right."
    tones_per_word: int = 0
    """The number of 250 ms tones per word. With 0, each clause is a single tone."""


REALISTIC_DELAYS = FakeModelConfig(
    0.28, 0.37, 0.04, 0.1, "Yes, that is right, and I am glad that you asked me.", 1
)
"""These approximate the latencies of the default models on two cores."""


@dataclass(frozen=True)
class DelayedFakeSTT:
    """An STT model that returns a fixed transcript after the configured delay."""

    config: FakeModelConfig

    async def transcribe(
        self,
        samples: Samples,
        language: str | None = None,
        get_priority: object = None,
        hints: object = None,
    ) -> Transcript:
        await _sleep_if_nonzero(self.config.transcription_seconds)
        return Transcript("Is that so?", sentence_end_probability=1)


@dataclass(eq=False)
class DelayedFakeTTS:
    """A TTS model that returns tones after the configured delay."""

    config: FakeModelConfig
    language: str = "en"

    async def synthesize(self, clause: str, language: str | None = None) -> SynthesizedAudio:
        await _sleep_if_nonzero(self.config.synthesis_seconds)
        return SynthesizedAudio(TONE_PCM * max(1, self.config.tones_per_word * len(clause.split())))


async def _sleep_if_nonzero(seconds: float) -> None:
    if seconds:
        await asyncio.sleep(seconds)


def create_chat_app(config: FakeModelConfig) -> Starlette:
    """Create a fake llama.cpp server with enough slots for all concurrent conversations."""
    slots = cycle(range(SLOT_COUNT))

    async def list_models(_: Request) -> Response:
        return JSONResponse(
            {"data": [{"id": "fake", "owned_by": "llamacpp", "tags": [SLOT_PINNING_TAG]}]}
        )

    async def stream_events(max_tokens: int, slot: int) -> AsyncIterator[str]:
        for index, token in enumerate(re.findall(r" ?\w+|\S", config.reply)[:max_tokens]):
            await _sleep_if_nonzero(
                config.next_token_seconds
                if index or max_tokens == 1
                else config.first_token_seconds
            )
            yield f"data: {json.dumps({'choices': [{'delta': {'content': token}}]})}\n\n"
        yield f"data: {json.dumps({'__verbose': {'id_slot': slot}})}\n\ndata: [DONE]\n\n"

    async def handle_completion(request: Request) -> Response:
        body, media_type = await request.json(), "text/event-stream"
        slot = body["id_slot"] if "id_slot" in body else next(slots)
        stream = stream_events(body.get("max_tokens", 99), slot)
        if config.next_token_seconds:
            return StreamingResponse(stream, media_type=media_type)
        return Response("".join([event async for event in stream]), media_type=media_type)

    routes = [
        Route("/models", list_models),
        Route("/chat/completions", handle_completion, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={ClientDisconnect: lambda *_: Response()})


@asynccontextmanager
async def serve_gateway(
    config: FakeModelConfig, tts: TTS, runtime: Runtime
) -> AsyncIterator[RunningService]:
    """Serve the gateway with a fake LLM, which it calls over HTTP through the real client."""
    settings = runtime.settings
    voices = VoiceRegistry(tts, settings.tts_voice, lambda _: tts)
    with open_listener("127.0.0.1", 0) as listener:
        async with (
            nullcontext() if settings.llm_url else serve_http(create_chat_app(config), listener),
            OpenAICompatibleLLM.open(
                create_api_client(settings.llm_url or get_listener_url(listener), None), settings
            ) as llm,
            gateway.serve_with_models(
                CascadeModels(llm, voices) if settings.needs_cascade else None, runtime
            ) as running_service,
        ):
            yield running_service


def create_service(name: str, config: FakeModelConfig) -> ServiceFactory:
    if name == "gateway":
        return partial(serve_gateway, config, DelayedFakeTTS(config))
    module = import_module(f"cuecard_{name}.service")
    factory: ServiceFactory = (
        partial(module.serve_with_stt, DelayedFakeSTT(config)) if name == "audio" else module.serve
    )
    return factory


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("service", help="A service name, or `llm` for only the fake LLM server")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument(
        "--realistic-delays",
        action="store_const",
        const=REALISTIC_DELAYS,
        default=FakeModelConfig(),
    )
    options = parser.parse_args()
    if options.service == "llm":
        uvicorn.run(
            create_chat_app(options.realistic_delays), port=options.port, log_level="warning"
        )
    else:
        run_services(
            [create_service(options.service, options.realistic_delays)],
            load_settings(),
            options.port,
            print,
        )
