"""Tests the session and scenario routes, and the Host and Origin checks."""

import pytest
from websockets.asyncio.client import connect as connect_websocket
from websockets.exceptions import InvalidStatus

from tests.support.client import connect, wait_until_equal


async def test_sessions_are_listed_described_switched_and_ended(cuecard):
    http = cuecard.http
    async with connect(cuecard.url, user="ana") as client:
        (listed,) = (await http.get("/v1/sessions")).json()
        assert listed["session"] == client.session
        assert listed["user"] == "ana"
        change = {"user": "ana", "scenario": "storytelling"}
        changed = await http.post("/v1/scenario-changes", json=change)
        assert changed.json()["sessions"] == [client.session]
        assert (await client.wait_for_reply()).startswith("Let's make up a story")
        assert (await http.delete(f"/v1/sessions/{client.session}")).status_code == 204
        assert (await client.wait_for_event("error"))["error"]["code"] == "session_ended"
    await wait_until_equal(lambda: cuecard.runtime.store.list_keys("conversation"), [])


async def test_scenarios_are_listed_and_described(cuecard):
    listing = (await cuecard.http.get("/v1/scenarios")).json()
    assert listing["default"] == "free-conversation"
    assert (await cuecard.http.get("/v1/scenarios/storytelling")).json()["greeting"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("sessions/a.b", None, 422, "'a.b' is not an id"),
        ("sessions/*", None, 422, "'*' is not an id"),
        ("sessions/s_gone", None, 404, "no live session"),
        ("scenarios/nope", None, 404, "no scenario 'nope'"),
        ("scenario-changes", {"session": "*", "scenario": "nope"}, 422, "no scenario 'nope'"),
        ("scenario-changes", {"scenario": "storytelling"}, 422, "exactly one"),
        ("scenario-changes", {"scenario": "x" * 70_000}, 413, "64 KiB"),
    ],
)
async def test_an_invalid_request_gets_its_status_and_cause(cuecard, path, body, status, cause):
    response = await cuecard.http.request("POST" if body else "GET", f"/v1/{path}", json=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
async def test_a_foreign_origin_is_rejected(cuecard, headers):
    assert (await cuecard.http.get("/v1/sessions", headers=headers)).status_code == 403
    if "Host" not in headers:
        with pytest.raises(InvalidStatus, match="403"):
            await connect_websocket(
                cuecard.url.replace("http", "ws") + "/v1/realtime", origin=headers["Origin"]
            )


async def test_an_allowed_origin_is_accepted(start_cuecard):
    cuecard = await start_cuecard(allowed_origins="https://a.example, https://B.example/")
    response = await cuecard.http.get("/v1/sessions", headers={"Origin": "https://b.example"})
    assert response.status_code == 200
    assert response.headers["Access-Control-Allow-Origin"] == "https://b.example"
