"""Typed messages, session inboxes and request handlers."""

import asyncio

import pytest
from pydantic import ValidationError

from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.rpc import (
    consume_session_inbox,
    publish_message,
    send_hedged_request,
    send_request,
    serve_requests,
)
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import HandlerStoppedError, InvalidArgumentError, RequestError, UnavailableError
from cuecard.messages.audio_input import MicrophoneAudio
from cuecard.messages.base import EmptyResponse, build_inbox_subject
from cuecard.messages.sessions import CloseSession
from cuecard.messages.speech_events import SpeechStarted


@pytest.mark.parametrize("session", ["*", ">", "a.b", "a b", "", "a\n", "é", "x" * 65])
def test_an_id_that_could_change_a_subject_is_refused(session):
    with pytest.raises(ValidationError, match="is not an id"):
        SpeechStarted(session=session, turn="t")


def test_audio_is_encoded_as_raw_bytes():
    pcm = bytes(range(256))
    frame = MicrophoneAudio(session="s", sequence=7, sample_rate=8000, pcm=pcm, received_at=1)
    assert frame.encode().endswith(pcm)
    assert MicrophoneAudio.decode(frame.encode()) == frame
    assert frame.subject == "cuecard.session.s.audio.microphone_audio"


def test_two_session_messages_cannot_share_a_kind():
    with pytest.raises(TypeError, match="repeats the session message kind 'speech_started'"):
        type("SpeechResumed", (SpeechStarted,), {})


async def test_an_inbox_drops_malformed_messages_and_stale_epochs():
    bus, handled = InMemoryBus(), asyncio.Queue()
    async with (
        bus.subscribe(build_inbox_subject("s", "gateway")) as inbox,
        run_in_background(consume_session_inbox(bus, inbox, handled.put)),
    ):
        await publish_message(bus, SpeechStarted(session="s", turn="new", epoch=2))
        await publish_message(bus, SpeechStarted(session="s", turn="stale", epoch=1))
        await bus.publish(build_inbox_subject("s", "gateway", "speech_started"), b"{")
        await bus.publish(build_inbox_subject("s", "gateway", "no_such_kind"), b"{}")
        await publish_message(bus, SpeechStarted(session="s", turn="next", epoch=2))
        assert [(await handled.get()).turn for _ in range(2)] == ["new", "next"]


@pytest.mark.parametrize(
    ("error", "expected_type", "expected_message"),
    [
        (InvalidArgumentError("no"), RequestError, "^no$"),
        (UnavailableError("later"), UnavailableError, "^later$"),
        (KeyError("secret"), UnavailableError, "^CloseSession failed; see the log$"),
    ],
)
async def test_a_handlers_error_reaches_the_caller_and_the_service_continues(
    error, expected_type, expected_message
):
    async def raise_error(_):
        raise error

    bus = InMemoryBus()
    async with serve_requests(bus, CloseSession, raise_error):
        for _ in range(2):
            with pytest.raises(expected_type, match=expected_message):
                await send_request(bus, CloseSession(session="s"))


@pytest.mark.looptime
async def test_a_stopping_handler_responds_to_running_and_queued_requests(monkeypatch):
    monkeypatch.setattr("cuecard.bus.rpc.MAX_CONCURRENT_REQUESTS", 1)
    bus = InMemoryBus()
    async with serve_requests(bus, CloseSession, lambda _: asyncio.Event().wait()):
        requests = [
            asyncio.create_task(send_request(bus, CloseSession(session="s"))) for _ in range(3)
        ]
        await asyncio.sleep(1)
    for request in requests:
        with pytest.raises(HandlerStoppedError):
            await request


@pytest.mark.looptime
async def test_a_hedged_request_goes_to_another_replica_when_its_handler_stops(enter_context):
    async def acknowledge(_):
        return EmptyResponse()

    bus = InMemoryBus()
    async with serve_requests(bus, CloseSession, lambda _: asyncio.Event().wait()):
        request = asyncio.create_task(
            send_hedged_request(bus, CloseSession(session="s"), 60, max_failures=1, hedge_delay=30)
        )
        await asyncio.sleep(1)
        await enter_context(serve_requests(bus, CloseSession, acknowledge))
    assert await request == EmptyResponse()
