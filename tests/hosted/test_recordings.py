"""The Realtime client handles event sequences that were recorded from the real service."""

import asyncio
import base64
import json
from contextlib import aclosing, asynccontextmanager, suppress

import pytest
from pydantic import SecretStr
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from cuecard.clock import Clock
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import ModelRequestRejectedError
from cuecard.inference.openai_client import create_api_client
from cuecard.language.guardrails import Guard
from cuecard.messages.tools import ToolSpec
from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http
from cuecard_gateway.backends.openai_realtime.connection import (
    OpenAIRealtimeConnection,
    RealtimeEndpoint,
)
from cuecard_gateway.backends.openai_realtime.function_calling import FunctionCallAdapter
from cuecard_gateway.backends.openai_realtime.guarded_output import GuardedOutput
from cuecard_gateway.backends.protocol import GenerationContext
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.guardrails.output_filter import OutputFilter
from tests.support.hosted import get_counter_value
from tests.support.project import yaml

WEATHER_TOOL = ToolSpec(name="get_weather", description="", parameters={})
EXPECTED_OUTPUTS = {
    "text_in_audio_out_turn": ["Hi there!"],
    "message_history_seeding": ["Your name is Alice, and your favorite color is teal!"],
    "tool_call_round": [{"city": "London"}, "It is foggy and 12 degrees in London."],
    "audio_in_server_vad_turn": ["Hello, Marcelo! Great to meet you. How can I help you today?"],
    "input_audio_retention_segments_three_server_vad_turns": [
        "Hi Marcelo! Nice to meet you.",
        "Hi Marcelo! Great to meet you.",
        "Hey Marcelo, nice meeting you.",
    ],
}


def load_server_events(data, name):
    interactions = yaml.load(data / "realtime" / f"{name}.yaml")["interactions"]
    return [
        interaction["data"]
        for interaction in interactions
        if interaction["direction"] == "received"
    ]


@asynccontextmanager
async def connect_to_replay(events):
    """Connect to a server that replays `events`, sending each response once it is requested."""

    async def replay_events(socket):
        await socket.accept()
        with suppress(WebSocketDisconnect):
            for event in events:
                while event["type"] == "response.created":
                    if (await socket.receive_json())["type"] == "response.create":
                        break
                await socket.send_text(json.dumps(event))
            async for _ in socket.iter_text():
                pass

    with open_listener("127.0.0.1", 0) as listener:
        app = Starlette(routes=[WebSocketRoute("/realtime", replay_events)])
        async with (
            serve_http(app, listener),
            create_api_client(get_listener_url(listener), SecretStr("k")) as client,
        ):
            connection = OpenAIRealtimeConnection(
                RealtimeEndpoint(
                    client, "recorded", "marin", stall_timeout_seconds=30, clock=Clock()
                )
            )
            async with run_in_background(connection.run()):
                yield connection


@pytest.mark.parametrize("name", EXPECTED_OUTPUTS)
async def test_each_recorded_response_is_delivered_whole(data, name):
    events, outputs, pcm = load_server_events(data, name), [], b""
    for event in events:  # They were recorded with server turn detection enabled.
        if event["type"] == "session.updated":
            event["session"]["audio"]["input"]["turn_detection"] = None
    audio_deltas = [
        event["delta"] for event in events if event["type"] == "response.output_audio.delta"
    ]
    initial_count = get_counter_value("tokens", model="recorded", kind="output_text")
    async with connect_to_replay(events) as connection:
        for _ in EXPECTED_OUTPUTS[name]:
            await connection.wait_until_idle()
            context = GenerationContext("r", bool(audio_deltas), "en")
            response = connection.create_response("r", {})
            guarded_output = GuardedOutput(
                response, OutputFilter(Guard(), ModerationClient(None), context), context, None
            )
            async with aclosing(guarded_output.stream_clauses()) as clause_stream:
                clauses = [clause async for clause in clause_stream]
            call = FunctionCallAdapter([WEATHER_TOOL]).extract_tool_call(response)
            outputs.append(
                call.arguments if call else "".join(clause.caption for clause in clauses).strip()
            )
            pcm += b"".join(clause.pcm for clause in clauses)
    assert outputs == EXPECTED_OUTPUTS[name]
    assert pcm == b"".join(map(base64.b64decode, audio_deltas))
    assert get_counter_value("tokens", model="recorded", kind="output_text") > initial_count


async def test_a_session_that_keeps_server_turn_detection_is_closed(data):
    async with connect_to_replay(
        load_server_events(data, "audio_in_server_vad_turn")
    ) as connection:
        await asyncio.wait_for(connection.needs_replacement.wait(), 30)
    assert isinstance(connection.error, ModelRequestRejectedError)
    assert not connection.confirmed.is_set()
