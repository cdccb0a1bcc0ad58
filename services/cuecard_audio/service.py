"""Starts the audio service, whose session workers share the VAD and STT models."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import ctranslate2

from cuecard.cluster.session_host import SessionContext, host_sessions
from cuecard.concurrency.tasks import run_in_daemon_thread
from cuecard.inference import model_cache
from cuecard.observability.health import HealthCheck
from cuecard.observability.logging import log
from cuecard.runtime.context import RunningService, Runtime
from cuecard.settings import Settings
from cuecard_audio.preprocessing.vad import VoiceActivityDetector, load_silero
from cuecard_audio.session_worker import AudioSessionWorker
from cuecard_audio.stt.model_download import fetch_whisper
from cuecard_audio.stt.protocol import STT
from cuecard_audio.stt.whisper import WhisperSTT

if TYPE_CHECKING:
    from cuecard_audio.stt.openai_compatible import OpenAICompatibleSTT


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    async with open_stt(runtime.settings) as stt, serve_with_stt(stt, runtime) as running:
        if isinstance(stt, WhisperSTT):  # An in-process model needs no health check.
            yield running
        else:
            check = HealthCheck("transcription server", stt.health.check)
            yield replace(running, health_checks=[check])


@asynccontextmanager
async def serve_with_stt(stt: STT, runtime: Runtime) -> AsyncIterator[RunningService]:
    silero = load_silero()

    def create_worker(context: SessionContext) -> AudioSessionWorker:
        return AudioSessionWorker(context, VoiceActivityDetector(silero), stt, runtime.settings)

    async with host_sessions(runtime, "audio", create_worker) as running:
        yield running


@asynccontextmanager
async def open_stt(settings: Settings) -> AsyncIterator[WhisperSTT | OpenAICompatibleSTT]:
    if not settings.stt_url:
        yield await run_in_daemon_thread(lambda: load_whisper(settings))
        return
    # Importing the SDK takes most of a second.
    from cuecard.inference.openai_client import create_api_client
    from cuecard_audio.stt.openai_compatible import OpenAICompatibleSTT

    client = create_api_client(settings.stt_url, settings.stt_api_key)
    async with OpenAICompatibleSTT.open(client, settings.stt_model, settings.language) as stt:
        yield stt


def load_whisper(settings: Settings) -> WhisperSTT:
    model_directory = fetch_whisper(settings)
    if ctranslate2.get_cuda_device_count():
        try:
            return WhisperSTT(model_directory, settings.language, settings.threads, "cuda")
        except RuntimeError as error:  # Many machines have the CUDA driver but not cuBLAS.
            log.warning(
                "Whisper failed to load on the GPU; falling back to the CPU", cause=str(error)
            )
    with model_cache.translate_load_errors(settings.stt_model):
        return WhisperSTT(model_directory, settings.language, settings.threads, "cpu")
