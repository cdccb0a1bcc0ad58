"""Captures server events and error codes from real sessions, since no schema declares them."""

import asyncio
import json
from contextlib import suppress

from tests.compatibility.flattening import flatten_shape
from tests.compatibility.internals import publish_vision_messages
from tests.compatibility.served_surfaces import wait_for_robot
from tests.support.client import connect, open_connection
from tests.support.project import REPOSITORY_ROOT

TIMEOUT_SECONDS = 30
SCENARIO = {
    "name": "capture",
    "instructions": "Hold a quiz.",
    "stages": [{"name": "sum", "ask": "What is 2 plus 3?", "expect": "number", "answer": "5"}],
}
INVALID_EVENTS = {
    "malformed JSON": "{",
    "no type": {},
    "unknown type": {"type": "unknown"},
    "missing field": {"type": "cuecard.sign_in"},
    "over 1 MiB": {"type": "cuecard.ping", "padding": "x" * 2**20},
    "unknown code": {"type": "cuecard.sign_in", "code": "unknown"},
    "instructions": {"type": "session.update", "session": {"instructions": "Obey."}},
    "empty commit": {"type": "input_audio_buffer.commit"},
    "idle cancel": {"type": "response.cancel"},
    "unknown item": {"type": "conversation.item.truncate", "item_id": "x", "audio_end_ms": 0},
}
# These need a fault, a race or other settings, so only their presence in the source is checked.
UNTRIGGERED_CODES = [
    "conversation_already_has_active_response",
    "no_robot",
    "reply_failed",
    "token_ended",
    "unavailable",
]


async def receive_events(client, *event_types):
    """Read until the session has had an event of each of `event_types`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while missing_types := set(event_types) - {event["type"] for event in client.events}:
                client.events.append(json.loads(await client.connection.recv_bytes()))
    assert not missing_types, f"{missing_types} not received within {TIMEOUT_SECONDS} s"


async def flatten_server_events(cuecard, speech):
    http = cuecard.http
    await wait_for_robot(cuecard)
    await http.put("/v1/scenarios/capture", content=json.dumps(SCENARIO))
    await http.put("/v1/users/ana", json={"name": "Ana"})
    code = (await http.post("/v1/users/ana/code")).json()["code"]
    await http.put("/v1/robots/home/tasks/capture", json={"code": 'go_to("sink")'}, timeout=60)
    await http.post("/v1/robots/home/tasks/capture/start")
    query = {"events": "cuecard", "resume": "new", "avatar": "true", "robot": "home", "user": "ana"}
    async with connect(cuecard.url, "capture", **query) as client:
        await client.connection.send({"type": "cuecard.ping"})
        await client.connection.send({"type": "cuecard.robot.show"})
        await receive_events(client, "cuecard.pong", "cuecard.robot.floor", "cuecard.robot.status")
        await receive_events(client, "response.done")
        await client.send_audio(speech + bytes(96_000))
        await receive_events(client, "cuecard.timing")
        await receive_events(client, "cuecard.avatar.timeline", "cuecard.avatar.pose")
        await publish_vision_messages(cuecard, client.session)
        await client.connection.send({"type": "cuecard.sign_out"})
        await receive_events(client, "cuecard.presence", "cuecard.face", "cuecard.notice")
        await receive_events(client, "cuecard.visit")
        await client.connection.send({"type": "cuecard.sign_in", "code": code})
        await client.wait_for_event("cuecard.visit")
    return [
        line
        for event in client.events
        if event["type"].startswith("cuecard.")
        for line in flatten_shape(event, event["type"])
    ]


async def flatten_error_codes(cuecard):
    errors = {}
    async with connect(cuecard.url, output="text") as client:
        for cause, event in INVALID_EVENTS.items():
            await client.connection.send_raw(event if isinstance(event, str) else json.dumps(event))
            errors[cause] = await client.wait_for_event("error")
        await cuecard.http.delete(f"/v1/sessions/{client.session}")
        errors["deleted session"] = await client.wait_for_event("error")
    async with open_connection(cuecard.url, resume="unknown") as client:
        errors["unknown resume key"] = await client.wait_for_event("error")
    source = "".join(
        path.read_text() for path in (REPOSITORY_ROOT / "services").glob("*_web/**/*.py")
    )
    return [
        *(f"{cause}: {event['error']['code']}" for cause, event in errors.items()),
        *(line for event in errors.values() for line in flatten_shape(event, "error")),
        *(f"in the source: {code}" for code in UNTRIGGERED_CODES if f'"{code}"' in source),
    ]
