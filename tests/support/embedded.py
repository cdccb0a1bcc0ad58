"""Runs every service in the test's process, with real VAD and scripted STT, LLM and TTS."""

import asyncio
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace

import httpx2
import pytest

from cuecard.errors import ModelError, UnavailableError
from cuecard.runtime.context import open_runtime
from cuecard.runtime.http_server import HealthEndpoints, get_listener_url, open_listener, serve_http
from cuecard.runtime.runner import start_services
from cuecard.settings import Settings
from cuecard_audio import service as audio
from cuecard_avatar import service as avatar
from cuecard_gateway import service as gateway
from cuecard_gateway.model_factory import CascadeModels
from cuecard_gateway.tts.voice_registry import VoiceRegistry
from cuecard_prompt import service as prompt
from cuecard_robot import service as robot
from cuecard_tools import service as tools
from cuecard_vision import service as vision
from cuecard_web import service as web
from tests.support.models import ScriptedLLM, ScriptedSTT, ScriptedTTS


def _raise_missing_voice(name):
    raise ModelError(f"There is no voice {name}")


@asynccontextmanager
async def run_cuecard(settings):
    stt, llm, tts, health_endpoints = ScriptedSTT(), ScriptedLLM(), ScriptedTTS(), HealthEndpoints()
    voices = VoiceRegistry(tts, settings.tts_voice, _raise_missing_voice)
    cascade_models = CascadeModels(llm, voices) if settings.needs_cascade else None
    services = [
        web.serve,
        prompt.serve,
        tools.serve,
        vision.serve,
        avatar.serve,
        *([robot.serve] if settings.worlds_dir else []),
        lambda runtime: audio.serve_with_stt(stt, runtime),
        lambda runtime: gateway.serve_with_models(cascade_models, runtime),
    ]
    token = settings.token.get_secret_value() if settings.token else "unused"
    with open_listener("127.0.0.1", 0) as listener:
        url = get_listener_url(listener)
        async with (
            open_runtime(settings) as runtime,
            serve_http(health_endpoints, listener),
            start_services(services, runtime, health_endpoints),
            httpx2.AsyncClient(
                base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60
            ) as http,
        ):

            async def get_history(session):
                view = (await http.get(f"/v1/sessions/{session}")).json()
                return [(message["role"], message["text"]) for message in view["history"]]

            yield SimpleNamespace(
                url=url,
                http=http,
                stt=stt,
                llm=llm,
                tts=tts,
                runtime=runtime,
                get_history=get_history,
            )


@contextmanager
def disconnect_subjects(cuecard, subject_prefix):
    """Fail every request whose subject starts with `subject_prefix`, as if its service stopped."""
    bus = cuecard.runtime.bus
    send_request = bus.request

    async def request_unless_disconnected(subject, *arguments):
        if subject.startswith(subject_prefix):
            raise UnavailableError(f"nobody listens on {subject}")
        return await send_request(subject, *arguments)

    bus.request = request_unless_disconnected
    try:
        yield
    finally:
        del bus.request


@pytest.fixture
async def enter_context(no_leaked_tasks):
    """Return a function that enters an async context until the test ends. Exits are LIFO."""
    open_contexts = []

    async def enter_context(context):
        ready, stop = asyncio.get_running_loop().create_future(), asyncio.Event()

        async def run_context():  # A task group must be entered and left by one task.
            async with context as value:
                ready.set_result(value)
                await stop.wait()

        task = asyncio.create_task(run_context())
        await asyncio.wait([ready, task], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            await task
        open_contexts.append((stop, task))
        return ready.result()

    yield enter_context
    for stop, task in reversed(open_contexts):
        stop.set()
        await task


@pytest.fixture
def start_cuecard(tmp_path, enter_context):
    """Return a function that runs Cuecard with the given settings until the test ends."""
    defaults = {"data_dir": tmp_path / "data", "face_model": str(tmp_path)}
    return lambda **settings: enter_context(run_cuecard(Settings(**defaults | settings)))


@pytest.fixture
async def cuecard(start_cuecard):
    return await start_cuecard()
