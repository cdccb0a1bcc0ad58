"""Runs the cascade backend against a scripted chat server, for tests on a virtual clock."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import pairwise
from types import SimpleNamespace

import httpx2
import openai

from cuecard.bus.in_memory import InMemoryBus
from cuecard.cluster.session_host import SessionContext
from cuecard.concurrency.tasks import open_task_spawner
from cuecard.messages.cues import Cue
from cuecard.messages.replies import ReplyAudio
from cuecard.messages.speech_events import ListeningContext
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_gateway.backends.cascade import CascadeBackend, CascadeResources
from cuecard_gateway.backends.protocol import GenerationContext
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.llm.openai_compatible import OpenAICompatibleLLM
from cuecard_gateway.reply.stream import ReplyStream
from cuecard_gateway.tts.cache import TTSCache
from cuecard_gateway.tts.voice_registry import VoiceRegistry
from cuecard_gateway.turns.events import ReplyState
from tests.support.models import ScriptedTTS

MESSAGES = [ChatMessage(role="user", content="Hi")]


def create_client(handle_post, owner="other"):
    async def handle(request):
        if request.method == "GET":
            return httpx2.Response(200, json={"data": [{"id": "any", "owned_by": owner}]})
        return await handle_post()

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(handle))
    client = openai.AsyncOpenAI(
        base_url="http://model.invalid", api_key="none", http_client=http, max_retries=0
    )
    # Otherwise the SDK detects it in a thread, while the virtual clock advances.
    client._platform = "Linux"
    return client


def stream_steps(*steps):
    """Each step is a delay in seconds and then a token, or a report of progress."""

    async def generate_events():
        for delay_seconds, token in steps:
            await asyncio.sleep(delay_seconds)
            yield f"data: {json.dumps({'choices': [{'delta': {'content': token}}]})}\n\n".encode()

    async def handle_post():
        return httpx2.Response(200, content=generate_events())

    return handle_post


@asynccontextmanager
async def open_cascade(handle_post, owner="other", voice=None):
    registry = VoiceRegistry(voice or ScriptedTTS(), "default", None)
    client = create_client(handle_post, owner)
    async with OpenAICompatibleLLM.open(client, Settings()) as llm, open_task_spawner() as spawn:
        yield CascadeBackend(
            CascadeResources(llm, registry, ModerationClient(None), TTSCache(), spawn), spawn
        )


async def run_turn(cascade, offer=None, with_audio=True):
    clock, frames, times = asyncio.get_running_loop().time, [], []

    class RecordingSession(SessionContext):
        async def send(self, message):
            if isinstance(message, ReplyAudio):
                frames.append(message)
                times.append(clock() - started_at)

    started_at, reply = clock(), ReplyState("t", None)
    session = RecordingSession(InMemoryBus(), "s", epoch=1)
    stream = ReplyStream(
        session, reply, None, GenerationContext(reply.id, with_audio, "en"), lambda *_: None
    )
    stream.released.set()
    cue = Cue(
        visit="v",
        version=1,
        scenario="a",
        messages=MESSAGES,
        offer=offer,
        listening=ListeningContext(language="en"),
    )
    await stream.run(cue, cascade)
    return SimpleNamespace(
        reply=reply,
        frames=frames,
        times=times,
        caption="".join(frame.caption for frame in frames),
        seconds=times[-1],
        longest_gap=max(end - start for start, end in pairwise([0, *times])),
    )
