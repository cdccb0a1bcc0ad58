"""A Realtime client on the unmodified `openai` SDK, and helpers that poll for a condition."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager

from openai import AsyncOpenAI, omit
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

SERVER_EVENT = TypeAdapter(RealtimeServerEvent)
WAIT_TIMEOUT_SECONDS = 60
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


class RealtimeClient:
    """Records every received event, and validates each standard one against the SDK's types."""

    def __init__(self, connection):
        self.connection = connection
        self.events = []
        self.session = None

    async def wait_for_event(self, event_type):
        async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
            while True:
                event = json.loads(await self.connection.recv_bytes())
                if not event["type"].startswith("cuecard."):
                    SERVER_EVENT.validate_python(event)
                self.events.append(event)
                if event["type"] == event_type:
                    return event
                assert event["type"] != "error", event

    def get_events(self, event_type):
        return [event for event in self.events if event["type"] == event_type]

    async def send_audio(self, pcm):
        for offset in range(0, len(pcm), 4800):
            audio = base64.b64encode(pcm[offset : offset + 4800]).decode()
            await self.connection.input_audio_buffer.append(audio=audio)

    async def send_text(self, text):
        content = [{"type": "input_text", "text": text}]
        item = {"type": "message", "role": "user", "content": content}
        await self.connection.conversation.item.create(item=item)
        await self.connection.response.create()

    async def wait_for_reply(self):
        """Return the text of the next reply that completes without being cancelled."""
        while (response := (await self.wait_for_event("response.done"))["response"])[
            "status"
        ] != "completed":
            pass
        part = response["output"][0]["content"][0]
        return part.get("transcript", part.get("text"))

    async def request_reply(self, text):
        await self.send_text(text)
        return await self.wait_for_reply()

    def get_last_audio(self):
        deltas = self.get_events("response.output_audio.delta")
        response_id = deltas[-1]["response_id"]
        return b"".join(
            base64.b64decode(delta["delta"])
            for delta in deltas
            if delta["response_id"] == response_id
        )


@asynccontextmanager
async def open_connection(url, scenario="free-conversation", token="unused", **query):
    async with (
        AsyncOpenAI(base_url=f"{url}/v1", api_key=token) as sdk,
        sdk.realtime.connect(
            model=scenario or omit,
            extra_query=query,
            # With a full queue of unread events, the close handshake would block for 10 s.
            websocket_connection_options={"max_queue": None},
        ) as connection,
    ):
        yield RealtimeClient(connection)


@asynccontextmanager
async def connect(*arguments, **options):
    """Open a connection, and wait until its session is created."""
    async with open_connection(*arguments, **options) as client:
        client.session = (await client.wait_for_event("session.created"))["session"]["id"]
        yield client


async def wait_until(predicate):
    """Poll an async `predicate` until it returns a true value, and return that."""
    async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
        while not (value := await predicate()):  # noqa: ASYNC110 - no event announces it
            await asyncio.sleep(0.05)
    return value


async def wait_until_equal(get_value, expected):
    """Poll an async `get_value` until it returns `expected`, for a change that has no event."""
    for _ in range(400):
        if await get_value() == expected:
            return
        await asyncio.sleep(0.05)
    actual = await get_value()
    assert actual == expected, f"expected {expected!r}, got {actual!r}"
