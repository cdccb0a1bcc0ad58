"""Tests per-token quotas, throttling, and stale or blocked connections."""

import asyncio

import pytest

from cuecard.cluster.session_presence import SessionPresence
from cuecard.runtime.context import open_runtime
from cuecard.settings import Settings
from cuecard_web import service as web
from cuecard_web.realtime import connection
from cuecard_web.realtime.throttle import (
    BURST_SECONDS,
    MIN_REPLACEMENT_INTERVAL_SECONDS,
    Throttle,
    compute_event_cost,
)
from cuecard_web.sessions.lifecycle import SessionLifecycle
from cuecard_web.sessions.resume_tokens import ResumeToken
from tests.support.client import WAIT_TIMEOUT_SECONDS, connect, open_connection, wait_until_equal

OPERATOR_TOKEN = "the-operators-own-token"


async def issue_token(cuecard):
    return (await cuecard.http.post("/v1/tokens", json={})).json()["token"]


async def test_sessions_per_token_are_limited_and_a_resume_reuses_its_slot(start_cuecard):
    cuecard = await start_cuecard(token=OPERATOR_TOKEN, sessions_per_token=1)
    url, token = cuecard.url, await issue_token(cuecard)
    async with connect(url, token=token, events="cuecard", resume="new") as first:
        key = (await first.wait_for_event("cuecard.resumable"))["key"]
        async with open_connection(url, token=token) as rejected:
            assert "its limit" in (await rejected.wait_for_event("error"))["error"]["message"]
        async with (
            connect(url, token=await issue_token(cuecard)),
            connect(url, token=OPERATOR_TOKEN),
            connect(url, token=OPERATOR_TOKEN),
            connect(url, token=token, resume=key),
            open_connection(url, token=token) as rejected,
        ):
            assert "its limit" in (await rejected.wait_for_event("error"))["error"]["message"]
    await wait_until_equal(lambda: cuecard.runtime.store.list_keys("slot"), [])


async def test_the_rate_limit_applies_to_each_client_token_separately(start_cuecard):
    cuecard = await start_cuecard(token=OPERATOR_TOKEN, requests_per_second=0.1)

    async def get_statuses(token):
        headers = {"Authorization": f"Bearer {token}"}
        return [(await cuecard.http.get("/v1/users", headers=headers)).status_code for _ in "12"]

    for _ in range(2):
        assert await get_statuses(await issue_token(cuecard)) == [403, 429]
    assert await get_statuses(OPERATOR_TOKEN) == [200, 200]


async def test_only_a_robots_stop_route_is_exempt_from_the_rate_limit(start_cuecard):
    cuecard = await start_cuecard(token=OPERATOR_TOKEN, requests_per_second=0.1)
    headers = {"Authorization": f"Bearer {await issue_token(cuecard)}"}
    assert (await cuecard.http.get("/v1/me", headers=headers)).status_code == 200
    assert (await cuecard.http.get("/v1/users/stop", headers=headers)).status_code == 429
    assert (await cuecard.http.post("/v1/robots/home/stop", headers=headers)).status_code == 403


async def test_a_connection_uses_more_of_a_tokens_rate_than_a_request(start_cuecard):
    cuecard = await start_cuecard(token=OPERATOR_TOKEN, requests_per_second=0.25)
    rest_token, websocket_token = await issue_token(cuecard), await issue_token(cuecard)

    async def get_status(token):
        headers = {"Authorization": f"Bearer {token}"}
        return (await cuecard.http.get("/v1/me", headers=headers)).status_code

    assert [await get_status(rest_token), await get_status(rest_token)] == [200, 200]
    async with connect(cuecard.url, token=websocket_token):
        assert await get_status(websocket_token) == 429


@pytest.mark.parametrize("stale_action", ["close", "write presence", "finish presence write"])
async def test_a_superseded_connection_does_not_affect_its_successor(
    cuecard, stale_action, monkeypatch
):
    runtime = cuecard.runtime
    presence = SessionPresence(session="s", user=None, device=None, group=None, opened_at=0)
    old, new = (
        SessionLifecycle(runtime, presence, ResumeToken(hash="h", presence=presence)) for _ in "12"
    )
    await old.open(None, None)
    await old.register_presence(None)
    get = runtime.store.get

    async def take_over():
        await new.take_over()
        await new.register_presence("ana")

    async def get_then_take_over(key):
        entry = await get(key)
        if key == ResumeToken.build_key("s"):
            monkeypatch.undo()
            await take_over()
        return entry

    if stale_action == "finish presence write":
        monkeypatch.setattr(runtime.store, "get", get_then_take_over)
    else:
        await take_over()
    async with old.finalize_on_exit():
        if stale_action != "close":
            await old.change_user("bo")
    assert old.close_reason == "superseded"
    assert new.epoch > old.epoch
    assert [record.user for record in await SessionPresence.load_all(runtime.store)] == ["ana"]
    assert await cuecard.get_history("s") == []


async def test_closing_does_not_wait_for_a_client_that_never_reads(
    enter_context, tmp_path, monkeypatch
):
    monkeypatch.setattr(connection, "CLOSE_TIMEOUT_SECONDS", 0.01)
    settings = Settings(data_dir=tmp_path)
    service = await enter_context(web.serve(await enter_context(open_runtime(settings))))
    sent_types = []

    async def receive():
        return {"type": "websocket.connect"}

    async def send(message):
        sent_types.append(message["type"])
        if message["type"] != "websocket.accept":
            await asyncio.Event().wait()

    scope = {"type": "websocket", "path": "/v1/realtime", "query_string": b"output=invalid"}
    async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
        await service.app(scope | {"headers": [(b"host", b"localhost")]}, receive, send)
    assert sent_types == ["websocket.accept", "websocket.send", "websocket.close"]


def test_an_invalid_event_is_charged_by_its_size():
    assert (
        compute_event_cost(None, 10, 24_000)
        < 1
        < BURST_SECONDS
        < compute_event_cost(None, 15 * 2**20, 24_000)
    )


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("is_replacement", "expected_delay"), [(False, 0), (True, MIN_REPLACEMENT_INTERVAL_SECONDS)]
)
async def test_only_a_replacement_request_is_delayed(is_replacement, expected_delay):
    throttle, get_time = Throttle(), asyncio.get_running_loop().time
    await throttle.pace_reply_request(is_replacement=False)
    started_at = get_time()
    await throttle.pace_reply_request(is_replacement=is_replacement)
    assert get_time() - started_at == pytest.approx(expected_delay)
