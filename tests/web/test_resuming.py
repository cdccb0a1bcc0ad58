"""Tests resuming a session after its connection breaks."""

from contextlib import asynccontextmanager
from functools import partial

import pytest

from cuecard.bus.rpc import send_request
from cuecard.messages.cues import RequestCue
from tests.support.client import connect, open_connection, wait_until_equal
from tests.support.models import generate_silence

BROKEN_CLOSE_CODE = 4000


@pytest.fixture
async def cuecard(nats_url, redis_url, start_cuecard):
    return await start_cuecard(
        nats_url=nats_url, redis_url=redis_url, token="the-operators-own-token"
    )


@pytest.fixture
async def token(cuecard):
    return (await cuecard.http.post("/v1/tokens", json={"user": "ana"})).json()["token"]


@asynccontextmanager
async def open_session(cuecard, token, key="new"):
    async with connect(cuecard.url, token=token, events="cuecard", resume=key) as client:
        client.key = (await client.wait_for_event("cuecard.resumable"))["key"]
        yield client


async def get_resume_error_code(cuecard, token, key):
    async with open_connection(cuecard.url, token=token, resume=key) as client:
        return (await client.wait_for_event("error"))["error"]["code"]


async def get_away_flags(cuecard):
    return [session["away"] for session in (await cuecard.http.get("/v1/sessions")).json()]


async def test_a_resumed_session_has_its_history_and_changes_made_while_away(
    cuecard, token, speech
):
    async with open_session(cuecard, token) as first:
        await first.send_audio(speech + generate_silence(2))
        await first.wait_for_reply()
        await first.connection.close(code=BROKEN_CLOSE_CODE)
    await wait_until_equal(partial(get_away_flags, cuecard), [True])
    pirate = {"name": "pirate", "instructions": "Be a pirate."}
    await cuecard.http.post("/v1/scenario-changes", json={"session": "*", "scenario": pirate})
    async with open_session(cuecard, token, first.key) as second:
        await second.send_audio(speech + generate_silence(2))
        assert second.session == first.session
        assert await second.wait_for_reply() == "pirate Hello there."
        assert (await cuecard.get_history(first.session))[1] == ("assistant", "know Hello there.")
    await wait_until_equal(partial(get_away_flags, cuecard), [])
    assert await get_resume_error_code(cuecard, token, first.key) == "session_gone"


async def test_a_disconnect_during_the_ending_ends_the_visit_without_a_greeting(cuecard, token):
    scenario = {"name": "desk", "instructions": "Hi.", "after_ending": "restart"}
    scenario |= {"stages": [{"name": "a", "ask": "Your name?"}], "ending": "Goodbye now. " * 20}
    async with open_session(cuecard, token) as first:
        await cuecard.http.post("/v1/scenario-changes", json={"session": "*", "scenario": scenario})
        await first.wait_for_reply()
        await first.send_text("Zed")
        await first.wait_for_event("response.output_audio.delta")
        await wait_until_equal(
            partial(cuecard.get_history, first.session),
            [("assistant", "Your name?"), ("user", "Zed")],
        )
        await first.connection.close(code=BROKEN_CLOSE_CODE)
    await wait_until_equal(partial(get_away_flags, cuecard), [True])
    bus = cuecard.runtime.bus
    async with (
        bus.subscribe(RequestCue.topic) as cue_requests,
        open_session(cuecard, token, first.key) as second,
    ):
        # Repeat the request with which the new `gateway` worker asks for a greeting.
        greeting = await send_request(bus, RequestCue.decode((await anext(cue_requests)).data))
        assert not greeting.line + greeting.closing
        assert not greeting.messages
        assert await cuecard.get_history(first.session) == []
        assert await second.request_reply("Hello") == "Your name?"


async def test_a_new_connection_takes_over_from_one_that_seems_alive(cuecard, token):
    async with (
        open_session(cuecard, token) as first,
        open_session(cuecard, token, first.key) as second,
    ):
        assert await second.request_reply("Hi") == "know Hi"
        assert await get_away_flags(cuecard) == [False]


async def test_the_key_is_invalid_with_another_token_or_after_an_erasure(cuecard, token):
    other_token = (await cuecard.http.post("/v1/tokens", json={"user": "bo"})).json()["token"]
    async with open_session(cuecard, token) as client:
        assert await get_resume_error_code(cuecard, other_token, client.key) == "session_gone"
        assert (
            await get_resume_error_code(cuecard, token, f"{client.session}.guess") == "session_gone"
        )
        await client.request_reply("My rabbit is Thumper")
        await client.connection.close(code=BROKEN_CLOSE_CODE)
    await wait_until_equal(partial(get_away_flags, cuecard), [True])
    await cuecard.http.delete("/v1/users/ana")
    assert await cuecard.runtime.store.list_keys("conversation") == []
    new_token = (await cuecard.http.post("/v1/tokens", json={"user": "ana"})).json()["token"]
    assert await get_resume_error_code(cuecard, new_token, client.key) == "session_gone"


async def test_an_operator_can_end_a_session_whose_client_is_away(cuecard, token):
    async with open_session(cuecard, token) as client:
        await client.connection.close(code=BROKEN_CLOSE_CODE)
    await wait_until_equal(partial(get_away_flags, cuecard), [True])
    assert (await cuecard.http.delete(f"/v1/sessions/{client.session}")).status_code == 204
    assert await get_resume_error_code(cuecard, token, client.key) == "session_gone"


async def test_a_turn_whose_reply_ended_before_the_commit_delay_is_recorded(cuecard, token, speech):
    async with open_session(cuecard, token) as first:
        await first.send_audio(speech + generate_silence(0.9))
        reply = await first.wait_for_reply()
        await first.connection.close(code=BROKEN_CLOSE_CODE)
    await wait_until_equal(partial(get_away_flags, cuecard), [True])
    assert await cuecard.get_history(first.session) == [
        ("user", "Hello there."),
        ("assistant", reply),
    ]
