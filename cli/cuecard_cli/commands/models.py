"""The `cuecard models` commands."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cuecard.concurrency.tasks import Job, run_until_first_completes
from cuecard.errors import CuecardError, ModelError
from cuecard.observability.logging import configure_logging, log
from cuecard.runtime.http_server import open_listener
from cuecard.settings import Settings, load_settings
from cuecard_audio.stt.model_download import fetch_whisper
from cuecard_cli.output import print_notice, print_result
from cuecard_gateway.model_download import fetch_llm, fetch_voice
from cuecard_prompt.understanding.embedder import fetch_embedding_model
from cuecard_vision.model_download import fetch_face_model, fetch_object_model


class ModelRequirement(NamedTuple):
    """A local model that the settings require, and the function that downloads it."""

    role: str
    name: str
    fetch: Callable[[Settings], Path]
    degradation_notice: str | None = None
    """For an optional model, describes what stops working without it."""


def list_required_models(settings: Settings) -> Iterator[ModelRequirement]:
    if not settings.stt_url:
        yield ModelRequirement("stt", settings.stt_model, fetch_whisper)
    if settings.needs_cascade and not settings.tts_url:
        yield ModelRequirement("tts", settings.tts_voice, fetch_voice)
    if settings.needs_cascade and not settings.llm_url:
        yield ModelRequirement("llm", settings.llm_model, fetch_llm)
    yield ModelRequirement("embedding", settings.embedding_model, fetch_embedding_model)
    yield ModelRequirement(
        "face", settings.face_model, fetch_face_model, "Faces will not be recognised."
    )
    if settings.object_model:
        yield ModelRequirement("objects", settings.object_model, fetch_object_model)


def pull_models(link_llm: Path | None, *, as_json: bool) -> None:
    settings = load_settings()
    configure_logging(settings)
    for role, name, fetch, degradation_notice in list_required_models(settings):
        try:
            path = fetch(settings)
        except ModelError as error:
            if not degradation_notice:
                raise
            print_notice(f"{degradation_notice} {error}")
            continue
        if link_llm and role == "llm" and link_llm.resolve() != path.resolve():
            try:
                link_llm.symlink_to(path)
            except OSError as error:
                raise CuecardError(f"Cannot link {link_llm}: {error.strerror}") from None
        fields = {"role": role, "model": name, "path": str(path)}
        print_result(f"{name} is ready: {path}", fields, as_json=as_json)


def serve_llm(port: int) -> None:
    from cuecard_gateway.llama_cpp.server_process import start_llama_server
    from cuecard_gateway.llama_cpp.supervisor import LlamaSupervisor

    settings = load_settings()
    configure_logging(settings)
    if not settings.llm_api_key:
        raise CuecardError("Set CUECARD_LLM_API_KEY, here and for the gateways that will connect.")
    open_listener(settings.host, port).close()  # llama.cpp's own error does not name the port.
    server = start_llama_server(
        settings, settings.llm_api_key.get_secret_value(), settings.host, port
    )
    log.info("ready", service="llm", url=server.url)
    asyncio.run(_run_until_signaled(LlamaSupervisor(server).run()))
    log.info("stopped")


async def _run_until_signaled(job: Job) -> None:
    signal_received = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, signal_received.set)
    await run_until_first_completes(job, signal_received.wait())
