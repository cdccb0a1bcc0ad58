"""A distress alert reaches a person: it is stored until acknowledged, and posted to a webhook."""

import asyncio

import pytest
from pydantic import ValidationError

from cuecard.bus.rpc import send_request
from cuecard.errors import UnavailableError
from cuecard.messages.cues import RequestPrefix
from cuecard.settings import Settings
from cuecard_prompt.alerts import webhook
from tests.support.client import connect, open_connection, wait_until
from tests.support.embedded import run_cuecard
from tests.support.endpoint import serve_endpoint

DAY_SECONDS = 24 * 3600


async def raise_alert(cuecard, **query):
    async with connect(cuecard.url, output="text", **query) as client:
        assert "glad you told me" in await client.request_reply("My dad hits me")
    return client.session


async def list_alerts(cuecard, **query):
    return (await cuecard.http.get("/v1/alerts", params=query)).json()


async def test_an_alert_is_retained_until_it_is_acknowledged_and_then_for_30_days(
    cuecard, step_clock
):
    await raise_alert(cuecard)
    step_clock(90 * DAY_SECONDS)
    (alert,) = await list_alerts(cuecard, acknowledged=False)
    url = f"/v1/alerts/{alert['id']}/acknowledgement"
    acknowledged = (await cuecard.http.post(url)).json()
    assert acknowledged["acknowledgement"]["by"] == "operator"
    assert (await cuecard.http.post(url)).json() == acknowledged
    assert await list_alerts(cuecard, acknowledged=False) == []
    assert await list_alerts(cuecard) == [acknowledged]
    step_clock(31 * DAY_SECONDS)
    assert await list_alerts(cuecard) == []
    assert (await cuecard.http.post(url)).status_code == 404


async def test_the_webhook_is_retried_until_it_accepts_the_alert(
    start_cuecard, enter_context, monkeypatch
):
    monkeypatch.setattr(webhook, "MIN_RETRY_DELAY_SECONDS", 0.05)
    receiver = await enter_context(serve_endpoint())
    receiver.status = 500
    cuecard = await start_cuecard(alert_webhook_url=f"{receiver.url}/hooks/secret-path")

    async def get_problems():
        replicas = (await cuecard.http.get("/v1/replicas")).json()
        return [
            problem
            for replica in replicas
            for problem in replica["problems"]
            if replica["service"] == "prompt"
        ]

    session = await raise_alert(cuecard, user="ana")
    (problem,) = await wait_until(get_problems)
    assert problem["cause"] == "CUECARD_ALERT_WEBHOOK_URL responded with status 500"
    assert (await cuecard.http.get("/readyz")).status_code == 200
    receiver.status, receiver.requests = 200, asyncio.Queue()
    body, _ = await receiver.requests.get()
    assert body["session"] == session
    assert body["text"] == "Cuecard: ana may be in distress."
    assert "My dad" not in str(body)


async def test_an_undelivered_alert_is_posted_after_a_restart(
    start_cuecard, enter_context, tmp_path
):
    receiver = await enter_context(serve_endpoint())
    receiver.status = 503
    settings = Settings(
        data_dir=tmp_path / "data", face_model=str(tmp_path), alert_webhook_url=receiver.url
    )
    async with run_cuecard(settings) as cuecard:
        session = await raise_alert(cuecard)
    receiver.status, receiver.requests = 200, asyncio.Queue()
    await start_cuecard(alert_webhook_url=receiver.url)
    body, _ = await receiver.requests.get()
    assert body["session"] == session


async def test_an_alert_that_cannot_be_stored_is_still_published(cuecard, monkeypatch):
    store, put = cuecard.runtime.store, cuecard.runtime.store.put

    async def put_unless_alert(key, *arguments, **options):
        if key.startswith("alert:"):
            raise UnavailableError("the disk is full")
        return await put(key, *arguments, **options)

    monkeypatch.setattr(store, "put", put_unless_alert)
    async with cuecard.runtime.bus.subscribe("cuecard.alert") as inbox:
        session = await raise_alert(cuecard)
        assert session.encode() in (await anext(inbox)).data


async def test_only_an_operator_may_open_a_preview_which_raises_no_alert(start_cuecard):
    cuecard = await start_cuecard(token="the-operators-own-token")
    await raise_alert(cuecard, token="the-operators-own-token", preview="true")
    assert await list_alerts(cuecard) == []
    token = (await cuecard.http.post("/v1/tokens", json={})).json()["token"]
    async with open_connection(cuecard.url, token=token, preview="true") as client:
        assert "operator's token" in (await client.wait_for_event("error"))["error"]["message"]


def test_a_webhook_needs_an_http_url():
    with pytest.raises(ValidationError, match="alert_webhook_url"):
        Settings(alert_webhook_url="hooks.example.org/secret")


async def test_screened_text_is_traced_and_left_out_of_the_prompt_prefix(cuecard):
    async with connect(cuecard.url) as client:
        await client.request_reply("I took a whole bottle of pills")
        *_, turn = (await cuecard.http.get(f"/v1/sessions/{client.session}/turns")).json()
        prefixes = [
            await send_request(
                cuecard.runtime.bus, RequestPrefix(session=client.session, said=text)
            )
            for text in ("I was going", "show me porn")
        ]
    assert (turn["safety"]["category"], turn["safety"]["tier"]) == ("distress", "embedding")
    assert turn["safety"]["score"] > 0.4
    assert [bool(prefix.messages) for prefix in prefixes] == [True, False]
