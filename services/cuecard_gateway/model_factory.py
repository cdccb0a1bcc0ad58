"""Loads the cascade's LLM and TTS, or connects to the servers that the settings name."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import SecretStr

from cuecard.concurrency.tasks import run_in_background, run_in_daemon_thread
from cuecard.inference import model_cache
from cuecard.inference.openai_client import create_api_client, create_openai_client
from cuecard.inference.server_health import ServerHealth
from cuecard.observability.health import HealthCheck
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.server_process import LlamaServer, start_llama_server_in_thread
from cuecard_gateway.llama_cpp.supervisor import LlamaSupervisor
from cuecard_gateway.llm.openai_compatible import LLM_SUBJECT, OpenAICompatibleLLM
from cuecard_gateway.llm.protocol import LLM
from cuecard_gateway.model_download import fetch_voice
from cuecard_gateway.tts.openai_compatible import TTS_SUBJECT, OpenAICompatibleTTS
from cuecard_gateway.tts.piper import PiperTTS
from cuecard_gateway.tts.voice_registry import VoiceRegistry

OPENAI_REASONING_MODEL = "gpt-5.4-mini"
LLM_CHECK_NAME = "language model"

type AddHealthCheck = Callable[[HealthCheck], None]


@dataclass(frozen=True)
class CascadeModels:
    """The LLM and the voices that the cascade backend runs on, with their health checks."""

    llm: LLM
    voice_registry: VoiceRegistry
    health_checks: Sequence[HealthCheck] = ()


@asynccontextmanager
async def open_cascade_models(
    settings: Settings, llama_server_future: Future[LlamaServer] | None = None
) -> AsyncIterator[CascadeModels | None]:
    if not settings.needs_cascade:
        yield None
        return
    checks: list[HealthCheck] = []
    async with (
        open_voice_registry(settings, checks.append) as voice_registry,
        open_llm(settings, llama_server_future, checks.append) as llm,
    ):
        yield CascadeModels(llm, voice_registry, checks)


@asynccontextmanager
async def open_voice_registry(
    settings: Settings, add_check: AddHealthCheck = lambda _: None
) -> AsyncIterator[VoiceRegistry]:
    def load_named_voice(name: str) -> PiperTTS:
        return load_voice(settings.model_copy(update={"tts_voice": name}))

    if not settings.tts_url:
        default_voice = await run_in_daemon_thread(lambda: load_voice(settings))
        yield VoiceRegistry(default_voice, settings.tts_voice, load_named_voice)
        return
    async with (
        create_api_client(settings.tts_url, settings.tts_api_key) as client,
        ServerHealth.open(TTS_SUBJECT, client) as health,
    ):
        assert settings.tts_model
        add_check(HealthCheck("voice server", health.check))
        voice = OpenAICompatibleTTS(client, settings.tts_model, settings.tts_voice, health=health)
        yield VoiceRegistry(voice, settings.tts_voice, load_named_voice)


@asynccontextmanager
async def open_llm(
    settings: Settings,
    llama_server_future: Future[LlamaServer] | None = None,
    add_check: AddHealthCheck = lambda _: None,
) -> AsyncIterator[OpenAICompatibleLLM]:
    """Connect to `settings.llm_url`, or else start and supervise the built-in server."""
    if settings.llm_url:
        async with (
            create_api_client(settings.llm_url, settings.llm_api_key) as ping_client,
            ServerHealth.open(LLM_SUBJECT, ping_client) as health,
            OpenAICompatibleLLM.open(
                create_api_client(settings.llm_url, settings.llm_api_key), settings, health
            ) as llm,
        ):
            add_check(HealthCheck(LLM_CHECK_NAME, health.check))
            yield llm
        return
    server = await asyncio.wrap_future(
        llama_server_future or start_llama_server_in_thread(settings)
    )
    client, health = create_api_client(server.url, SecretStr(server.api_key)), ServerHealth()

    def reconnect_client() -> None:
        client.base_url = server.url
        health.record_success()

    async def check_health() -> None:
        await supervisor.check_health()
        await health.check()

    supervisor = LlamaSupervisor(server, reconnect_client)
    async with (
        run_in_background(supervisor.run()),
        OpenAICompatibleLLM.open(client, settings, health) as llm,
    ):
        add_check(HealthCheck(LLM_CHECK_NAME, check_health))
        yield llm


@asynccontextmanager
async def open_reasoning_llm(
    cascade_models: CascadeModels | None, settings: Settings
) -> AsyncIterator[LLM]:
    """Open the LLM for background completions.

    Its server is not contacted yet, because conversations can continue without it.
    """
    model = settings.reasoning_model
    if settings.reasoning_url:
        async with create_api_client(settings.reasoning_url, settings.reasoning_api_key) as client:
            yield OpenAICompatibleLLM(client, model or settings.llm_model, settings)
    elif settings.backend == "openai":
        async with create_openai_client(settings) as client:
            yield OpenAICompatibleLLM(client, model or OPENAI_REASONING_MODEL, settings, "openai")
    elif model and settings.llm_url:
        async with create_api_client(settings.llm_url, settings.llm_api_key) as client:
            yield OpenAICompatibleLLM(client, model, settings)
    else:
        assert cascade_models
        yield cascade_models.llm


def load_voice(settings: Settings) -> PiperTTS:
    model_path = fetch_voice(settings)
    with model_cache.translate_load_errors(settings.tts_voice):
        return PiperTTS(model_path, settings.threads)
