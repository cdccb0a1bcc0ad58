"""Tests resynchronization after a replica reconnects to the bus."""

import asyncio

import pytest

from cuecard.bus.rpc import publish_message
from cuecard.cluster.session_lease_records import build_lease_key, find_live_owners
from cuecard.messages.client_requests import ClientReady
from cuecard.messages.sessions import ReplicaReconnected
from cuecard_web.realtime import router
from tests.support.client import connect


@pytest.mark.parametrize(
    ("stall_seconds", "expected_status"), [(30, "completed"), (0.01, "failed")]
)
async def test_an_active_reply_is_aborted_only_if_it_stalls(
    cuecard, monkeypatch, stall_seconds, expected_status
):
    bus, store = cuecard.runtime.bus, cuecard.runtime.store
    synthesize, synthesis_allowed = cuecard.tts.synthesize, asyncio.Event()

    async def synthesize_when_allowed(*arguments):
        await synthesis_allowed.wait()
        return await synthesize(*arguments)

    monkeypatch.setattr(router, "REPLY_STALL_TIMEOUT_SECONDS", stall_seconds)
    monkeypatch.setattr(cuecard.tts, "synthesize", synthesize_when_allowed)
    async with connect(cuecard.url) as client:
        await client.send_text("Hello")
        await client.wait_for_event("response.created")
        lease_entry = await store.get(build_lease_key("audio", client.session))
        (replica,) = await find_live_owners(store, [lease_entry])
        async with bus.subscribe(ClientReady.topic.format(session=client.session)) as resyncs:
            await publish_message(bus, ReplicaReconnected(replica=replica))
            await anext(resyncs)
        if expected_status == "failed":
            assert (await client.wait_for_event("error"))["error"]["code"] == "reply_failed"
        synthesis_allowed.set()
        response = (await client.wait_for_event("response.done"))["response"]
    assert response["status"] == expected_status
