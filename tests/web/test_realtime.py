"""Tests the Realtime WebSocket from a client's side, including invalid input."""

import json

import pytest
from websockets.asyncio.client import connect as connect_websocket
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.client import TRANSCRIBED, connect, open_connection
from tests.support.models import generate_silence


async def test_a_spoken_turn_emits_openais_events_in_the_same_order(cuecard, speech):
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(2))
        assert await client.wait_for_reply() == "know Hello there."
    event_types = list(dict.fromkeys(event["type"] for event in client.events))
    assert event_types == [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        "conversation.item.done",
        TRANSCRIBED,
        "response.created",
        "response.output_item.added",
        "response.content_part.added",
        "response.output_audio_transcript.delta",
        "response.output_audio.delta",
        "response.output_audio.done",
        "response.output_audio_transcript.done",
        "response.content_part.done",
        "response.output_item.done",
        "response.done",
    ]


async def test_a_client_can_request_text_only(cuecard):
    async with connect(cuecard.url) as client:
        options = {"type": "realtime", "output_modalities": ["text"]}
        await client.connection.session.update(session=options)
        assert await client.request_reply("Hi") == "know Hi"
    assert client.get_events("response.output_text.delta")
    assert not client.get_events("response.output_audio.delta")


async def test_a_commit_and_a_response_request_give_one_reply(cuecard, speech):
    async with connect(cuecard.url) as client:
        await client.send_audio(speech)
        await client.connection.input_audio_buffer.commit()
        await client.connection.response.create()
        assert await client.wait_for_reply() == "know Hello there."
    assert len(client.get_events("response.created")) == 1


async def test_committing_silence_is_an_error(cuecard):
    async with connect(cuecard.url) as client:
        await client.send_audio(generate_silence(1))
        await client.connection.input_audio_buffer.commit()
        error = (await client.wait_for_event("error"))["error"]
        assert error["code"] == "input_audio_buffer_commit_empty"


async def test_a_websocket_to_another_path_gets_404(cuecard):
    with pytest.raises(InvalidStatus, match="404"):
        await connect_websocket(cuecard.url.replace("http", "ws") + "/realtime")


async def test_a_client_cannot_replace_the_instructions(cuecard):
    async with connect(cuecard.url) as client:
        await client.connection.session.update(session={"type": "realtime", "instructions": "Evil"})
        await client.wait_for_event("session.updated")
        assert (await client.wait_for_event("error"))["error"]["code"] == "operator_only"
        await client.connection.response.create(response={"instructions": "Evil"})
        await client.wait_for_event("error")
        await client.wait_for_reply()
    assert "Evil" not in str(await cuecard.llm.prompts.get())


def build_item_event(role="user", **part):
    content = [part or {"type": "input_text", "text": "Hi"}]
    return {"type": "conversation.item.create", "item": {"role": role, "content": content}}


def build_update_event(**input_audio):
    return {"type": "session.update", "session": {"audio": {"input": input_audio}}}


INVALID_EVENTS = [
    ("{", "not JSON"),
    ("[" * 100_000, "not JSON"),
    ('{"type": "response.cancel", "event_id": "\\ud800"}', "not JSON"),
    ("[]", "with a 'type'"),
    (b"\0\0", "text frames"),
    ({"type": "sing"}, "'sing' is not supported"),
    ({"type": "input_audio_buffer.append"}, "audio: Field required"),
    ({"type": "input_audio_buffer.append", "audio": "é!"}, "not base64"),
    ({"type": "input_audio_buffer.append", "audio": "AA=="}, "even number"),
    ({"type": "input_audio_buffer.append", "audio": "A" * 2**21}, "at most 1 MiB"),
    (build_item_event(role="system"), "item.role"),
    (build_item_event(type="input_text", text="x" * 4001), "4000 characters"),
    (build_item_event(type="input_text", text=" "), "no text"),
    ({"type": "cuecard.message", "id": "a", "visit": "v", "text": " "}, "at least 1 character"),
    ({"type": "cuecard.message", "id": "a.b", "visit": "v", "text": "Hi"}, "should match pattern"),
    (build_update_event(format={"type": "audio/pcmu"}), "audio/pcm"),
    (build_update_event(format={"rate": 1}), "8000"),
    ({"type": "conversation.item.truncate", "item_id": "*", "audio_end_ms": 0}, "not an id"),
    ({"type": "response.cancel"}, "no such response"),
]


async def test_an_invalid_event_gets_an_error_and_the_session_continues(cuecard):
    async with connect(cuecard.url) as client:
        for event, expected_cause in INVALID_EVENTS:
            has_event_id = isinstance(event, dict) and len(str(event)) < 2**20
            if isinstance(event, dict):
                event = json.dumps(event | {"event_id": "mine"})
            await client.connection.send_raw(event)
            error = (await client.wait_for_event("error"))["error"]
            assert expected_cause in error["message"]
            assert error["event_id"] == ("mine" if has_event_id else None)
        assert await client.request_reply("Hi") == "know Hi"


async def test_a_huge_frame_ends_only_its_own_session(cuecard):
    async with (
        connect(cuecard.url) as bystander,
        connect_websocket(cuecard.url.replace("http", "ws") + "/v1/realtime") as socket,
    ):
        await socket.recv()
        with pytest.raises(ConnectionClosed):  # noqa: PT012
            await socket.send("x" * (2**24 + 1))
            await socket.recv()
        assert await bystander.request_reply("Hi") == "know Hi"


@pytest.mark.parametrize(
    ("query", "expected_cause"),
    [
        ({"scenario": "*"}, "'*' is not an id"),
        ({"user": "a.b"}, "'a.b' is not an id"),
        ({"scenario": "gpt-realtime"}, "There is no scenario 'gpt-realtime'"),
    ],
)
async def test_an_invalid_query_gets_an_error_and_stores_nothing(cuecard, query, expected_cause):
    async with open_connection(cuecard.url, **query) as client:
        assert expected_cause in (await client.wait_for_event("error"))["error"]["message"]
    assert await cuecard.runtime.store.list_keys("") == []


async def test_a_server_at_max_sessions_rejects_a_connection(start_cuecard):
    cuecard = await start_cuecard(max_sessions=1)
    async with connect(cuecard.url) as first, open_connection(cuecard.url) as second:
        assert "no room" in (await second.wait_for_event("error"))["error"]["message"]
        assert await first.request_reply("Hi") == "know Hi"
