"""The model server checks of `cuecard doctor`. Each sends one small request, as a turn would."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import aclosing, suppress
from typing import Any

import numpy as np
import openai

from cuecard.clock import Clock
from cuecard.concurrency.tasks import open_task_spawner, run_until_first_completes
from cuecard.errors import CuecardError
from cuecard.inference.openai_client import allow_server_text, create_openai_client
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.service import open_stt
from cuecard_cli.commands.doctor.speed_check import measure_decode_rate
from cuecard_gateway.backends.openai_realtime.connection import OpenAIRealtimeConnection
from cuecard_gateway.backends.openai_realtime.factory import open_realtime_endpoint
from cuecard_gateway.backends.openai_realtime.tts import create_hosted_tts, select_speech_model
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.llm.protocol import LLM
from cuecard_gateway.model_factory import (
    OPENAI_REASONING_MODEL,
    open_llm,
    open_reasoning_llm,
    open_voice_registry,
)

type DiagnosticCheck = Callable[[Settings], Coroutine[Any, Any, str]]
PROBE_TEXT = "Hello."


def list_model_server_checks(settings: Settings) -> Iterator[tuple[str, DiagnosticCheck, str]]:
    """Yield the name, function and failure hint of the check for each configured server."""
    if settings.backend == "openai":
        variables = "OPENAI_API_KEY OPENAI_URL REALTIME_MODEL REALTIME_VOICE"
        yield _build_check("realtime", _check_realtime, variables)
        yield _build_check("lines", _check_realtime_tts, "OPENAI_API_KEY REALTIME_SPEECH_MODEL")
    if settings.backend == "openai" or settings.reasoning_url:
        server_variables = "REASONING_URL REASONING_API_KEY " if settings.reasoning_url else ""
        yield _build_check("reasoning", _check_reasoning_llm, f"{server_variables}REASONING_MODEL")
    if settings.stt_url:
        yield _build_check("stt", _check_stt, "STT_URL STT_API_KEY STT_MODEL")
    if settings.needs_cascade and settings.llm_url:
        yield _build_check("llm", _check_llm, "LLM_URL LLM_API_KEY LLM_MODEL")
    if settings.needs_cascade and settings.tts_url:
        yield _build_check("tts", _check_tts, "TTS_URL TTS_API_KEY TTS_MODEL TTS_VOICE")
    if settings.moderation_url:
        yield _build_check("moderation", _check_moderation, "MODERATION_URL MODERATION_API_KEY")


def _build_check(
    name: str, check: DiagnosticCheck, variables: str
) -> tuple[str, DiagnosticCheck, str]:
    async def run_check(settings: Settings) -> str:
        with allow_server_text():  # No check sends a user's input.
            return await check(settings)

    return name, run_check, f"Check CUECARD_{', CUECARD_'.join(variables.split())}."


async def _check_realtime(settings: Settings) -> str:
    async with open_realtime_endpoint(settings, Clock()) as endpoint:
        connection = OpenAIRealtimeConnection(endpoint)
        await run_until_first_completes(connection.run(), connection.confirmed.wait())
    if connection.error:
        raise connection.error
    return await _describe_openai_model(settings.realtime_model, settings)


async def _check_realtime_tts(settings: Settings) -> str:
    model = select_speech_model(settings.realtime_speech_model)
    async with open_realtime_endpoint(settings, Clock()) as endpoint, open_task_spawner() as spawn:
        await create_hosted_tts(endpoint, model, spawn).synthesize(PROBE_TEXT)
    return await _describe_openai_model(model, settings)


async def _check_reasoning_llm(settings: Settings) -> str:
    async with open_reasoning_llm(None, settings) as llm:
        await _probe_llm(llm)
    if settings.reasoning_url:
        return f"{settings.reasoning_model or settings.llm_model} answers"
    return await _describe_openai_model(
        settings.reasoning_model or OPENAI_REASONING_MODEL, settings
    )


async def _check_llm(settings: Settings) -> str:
    async with open_llm(settings) as llm:
        rate = await measure_decode_rate(llm)
    return f"{settings.llm_model} answers" + (f" at {rate:.0f} tokens/s" if rate else "")


async def _check_stt(settings: Settings) -> str:
    async with open_stt(settings) as stt:
        await stt.transcribe(np.zeros(SAMPLE_RATE, np.float32))
    return f"{settings.stt_model} answers"


async def _check_tts(settings: Settings) -> str:
    async with open_voice_registry(settings) as voices:
        voice, _ = await voices.select_voice(None, settings.language)
        await voice.synthesize(PROBE_TEXT)
    return f"{settings.tts_model} answers"


async def _check_moderation(settings: Settings) -> str:
    async with ModerationClient.open(settings) as moderator:
        if await moderator.classify_text(PROBE_TEXT, category_on_error="unsuitable"):
            raise CuecardError("The moderation endpoint does not answer, or flags a greeting")
    return "the endpoint answers"


async def _probe_llm(llm: LLM) -> None:
    async with aclosing(
        llm.stream_completion([ChatMessage(role="user", content=PROBE_TEXT)], 1)
    ) as tokens:
        await anext(tokens, None)


async def _describe_openai_model(model: str, settings: Settings) -> str:
    with suppress(openai.OpenAIError):  # A key may be allowed to use models, and not to list them.
        async with create_openai_client(settings) as client:
            for model_info in (await client.models.list()).data:
                if model_info.id == model and model_info.shutdown_date:
                    return (
                        f"{model} answers, and OpenAI shuts it down on {model_info.shutdown_date}"
                    )
    return f"{model} answers"
