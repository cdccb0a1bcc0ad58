"""Tests authentication, roles, token expiry and kiosk pairing."""

import asyncio
import re

import pytest
from playwright.async_api import expect
from websockets.asyncio.client import connect as connect_websocket
from websockets.exceptions import InvalidStatus

from cuecard.errors import CuecardError, UnavailableError
from cuecard_web.auth.tokens import Credential
from tests.support.browser import open_page
from tests.support.client import connect, open_connection
from tests.support.commands import parse_json_lines, run_cli

OPERATOR_TOKEN = "the-operators-own-token"
ANY_ROLE_PATHS = {"/v1/me", "/v1/me/renewal"}


@pytest.fixture
async def cuecard(start_cuecard):
    return await start_cuecard(token=OPERATOR_TOKEN)


def build_auth_headers(token):
    return {"Authorization": f"Bearer {token}" if token else ""}


async def issue_token(cuecard, **fields):
    return (await cuecard.http.post("/v1/tokens", json=fields)).json()


async def get_auth_status(cuecard, token):
    return (await cuecard.http.get("/v1/me", headers=build_auth_headers(token))).status_code


async def create_pairing_code(cuecard, device="door", group="lobby"):
    response = await cuecard.http.post("/v1/kiosks", json={"device": device, "group": group})
    return response.json()["code"]


async def redeem_code(cuecard, code):
    return await cuecard.http.post(
        "/v1/pairing", json={"code": code}, headers=build_auth_headers(None)
    )


async def pair_kiosk(cuecard, *names):
    return (await redeem_code(cuecard, await create_pairing_code(cuecard, *names))).json()["token"]


@pytest.fixture
async def bad_tokens(cuecard, step_clock):
    expired = (await issue_token(cuecard, role="operator", seconds=1))["token"]
    step_clock(1)
    revoked = await issue_token(cuecard, role="operator")
    await cuecard.http.delete(f"/v1/tokens/{revoked['id']}")
    forged = (await issue_token(cuecard, role="operator"))["token"] + "x"
    return [
        "",
        "wrong",
        OPERATOR_TOKEN[:-1],
        expired,
        revoked["token"],
        forged,
        await create_pairing_code(cuecard),
    ]


async def test_every_route_rejects_a_missing_expired_or_unprivileged_token(cuecard, bad_tokens):
    paths = (await cuecard.http.get("/v1/openapi.json")).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/v1/pairing"]
    assert ("get", "/v1/openapi.json") in routes
    assert len(routes) >= 15
    client_tokens = [(await issue_token(cuecard))["token"], await pair_kiosk(cuecard, "desk")]
    for method, path in routes:
        expected_statuses = dict.fromkeys(bad_tokens, 401)
        if path not in ANY_ROLE_PATHS:
            expected_statuses |= dict.fromkeys(client_tokens, 403)
        for token, status in expected_statuses.items():
            url = re.sub(r"{\w+}", "x", path)
            response = await cuecard.http.request(
                method, url, json={}, headers=build_auth_headers(token)
            )
            assert response.status_code == status, (method, path, token)


async def test_the_websocket_rejects_a_missing_or_expired_token(cuecard, bad_tokens):
    for token in filter(None, bad_tokens):
        with pytest.raises(InvalidStatus, match="401"):
            async with connect(cuecard.url, token=token):
                pass
    with pytest.raises(InvalidStatus, match="401"):
        await connect_websocket(cuecard.url.replace("http", "ws") + "/v1/realtime")


@pytest.mark.parametrize("user", ["ana", None])
async def test_a_client_token_is_limited_to_its_user(cuecard, user):
    token = (await issue_token(cuecard, user=user))["token"]
    async with connect(cuecard.url, token=token) as client:
        assert await client.request_reply("Hi") == "know Hi"
        assert (await cuecard.http.get(f"/v1/sessions/{client.session}")).json()["user"] == user
    async with open_connection(cuecard.url, token=token, user="bo") as impostor:
        assert "not issued for" in (await impostor.wait_for_event("error"))["error"]["message"]


async def test_a_revocation_ends_a_session_without_waiting_for_a_recheck(cuecard, monkeypatch):
    monkeypatch.setattr("cuecard_web.auth.tokens.TOKEN_RECHECK_INTERVAL_SECONDS", 3600)
    async with connect(cuecard.url, token=await pair_kiosk(cuecard)) as kiosk:
        await cuecard.http.delete("/v1/kiosks/door")
        await pair_kiosk(cuecard)  # A new kiosk of the same name does not validate the old token.
        assert (await kiosk.wait_for_event("error"))["error"]["code"] == "token_ended"


async def test_a_session_ends_when_its_token_expires_even_if_the_store_is_down(
    cuecard, monkeypatch, step_clock
):
    async def raise_unavailable(*_):
        raise UnavailableError("the store is down")

    monkeypatch.setattr("cuecard_web.auth.tokens.TOKEN_RECHECK_INTERVAL_SECONDS", 0.01)
    token = (await issue_token(cuecard, seconds=60))["token"]
    async with connect(cuecard.url, token=token) as client:
        monkeypatch.setattr("cuecard_web.auth.tokens.load_record", raise_unavailable)
        step_clock(60)
        assert (await client.wait_for_event("error"))["error"]["code"] == "token_ended"


async def test_a_credential_in_a_newer_format_does_not_hide_the_others(cuecard):
    token_id = (await issue_token(cuecard))["id"]
    await cuecard.runtime.store.put(Credential.build_key("newer"), b'{"format": 99}')
    assert [token["id"] for token in (await cuecard.http.get("/v1/tokens")).json()] == [token_id]
    assert (await cuecard.http.delete("/v1/tokens/newer")).status_code == 204


async def test_a_pairing_code_works_once_even_in_a_race(cuecard):
    code = await create_pairing_code(cuecard)
    responses = await asyncio.gather(*(redeem_code(cuecard, code) for _ in range(5)))
    assert sorted(response.status_code for response in responses) == [200, 401, 401, 401, 401]
    token = next(response.json()["token"] for response in responses if response.is_success)
    assert (await redeem_code(cuecard, token)).status_code == 401
    duplicate_response = await cuecard.http.post("/v1/kiosks", json={"device": "door"})
    assert duplicate_response.status_code == 409
    assert "revoke it first" in duplicate_response.json()["detail"]
    assert await get_auth_status(cuecard, token) == 200


async def test_renewal_survives_a_lost_response_and_then_invalidates_the_old_token(cuecard):
    async def renew_token(token):
        return await cuecard.http.post("/v1/me/renewal", headers=build_auth_headers(token))

    old = await pair_kiosk(cuecard)
    lost, new = [(await renew_token(old)).json()["token"] for _ in range(2)]
    assert [await get_auth_status(cuecard, token) for token in (lost, new, old)] == [401, 200, 401]
    assert (await renew_token((await issue_token(cuecard))["token"])).status_code == 403


async def test_no_secret_is_stored_or_listed(cuecard):
    tokens = [(await issue_token(cuecard))["token"], await pair_kiosk(cuecard)]
    store = cuecard.runtime.store
    stored_text = str([await store.get(key) for key in await store.list_keys("")])
    stored_text += (await cuecard.http.get("/v1/tokens")).text + (
        await cuecard.http.get("/v1/kiosks")
    ).text
    assert "lobby" in stored_text
    assert not any(token.rpartition(".")[2] in stored_text for token in tokens)


async def test_a_change_can_target_a_kiosk_or_a_group(cuecard):
    async def get_changed_sessions(**target):
        change = {"scenario": "storytelling", **target}
        return set(
            (await cuecard.http.post("/v1/scenario-changes", json=change)).json()["sessions"]
        )

    async with (
        connect(cuecard.url, token=await pair_kiosk(cuecard, "door", "lobby")) as door,
        connect(cuecard.url, token=await pair_kiosk(cuecard, "desk", "lobby")) as desk,
        connect(cuecard.url, token=await pair_kiosk(cuecard, "till", "shop")),
    ):
        assert await get_changed_sessions(device="door") == {door.session}
        assert await get_changed_sessions(group="lobby") == {door.session, desk.session}


async def test_a_kiosk_pairs_by_link_in_a_browser_and_stays_paired(cuecard):
    def run_command(*arguments):
        return asyncio.to_thread(run_cli, *arguments, url=cuecard.url, token=OPERATOR_TOKEN)

    (pairing,) = parse_json_lines(
        await run_command("kiosk", "pair", "door", "--group", "lobby", "--json")
    )
    async with open_page(pairing["link"], expected_errors="401") as page:
        await expect(page.locator("#device")).to_have_text("door")
        assert "pair" not in page.url
        await page.reload()
        await page.get_by_label("Message").fill("Hi")
        await page.keyboard.press("Enter")
        await expect(page.locator("#captions .assistant")).to_have_text("know Hi")
        await expect(page.get_by_label("Scenario")).to_be_hidden()
        assert parse_json_lines(await run_command("kiosk", "list", "--json"))[0]["paired"]
        await run_command("kiosk", "revoke", "door")
        await expect(page.get_by_role("alert")).to_contain_text("revoked")


async def test_tokens_are_issued_listed_and_revoked_from_the_command_line(cuecard):
    def run_command(*arguments):
        return asyncio.to_thread(
            run_cli, "token", *arguments, url=cuecard.url, token=OPERATOR_TOKEN
        )

    token = (await run_command("issue", "--user", "ana")).stdout.strip()
    assert await get_auth_status(cuecard, token) == 200
    (listed,) = parse_json_lines(await run_command("list", "--json"))
    await run_command("revoke", listed["id"])
    assert await get_auth_status(cuecard, token) == 401


@pytest.mark.parametrize("token", [None, "short"])
async def test_a_non_loopback_host_requires_a_strong_token(start_cuecard, token):
    with pytest.raises(CuecardError, match="set CUECARD_TOKEN"):
        await start_cuecard(host="0.0.0.0", token=token)


async def test_metrics_are_not_shown_through_a_proxy(cuecard):
    assert (await cuecard.http.get("/metrics")).status_code == 200
    proxied = await cuecard.http.get("/metrics", headers={"X-Forwarded-For": "192.0.2.1"})
    assert proxied.status_code == 404
