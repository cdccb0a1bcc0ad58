"""A plain NATS client changes the scenario of live sessions."""

import asyncio

import pytest

from tests.support.client import connect
from tests.support.models import generate_silence
from tests.support.operator import connect_operator

PIRATE = {"name": "pirate", "instructions": "Talk like a pirate."}


@pytest.fixture
async def cuecard(nats_url, redis_url, start_cuecard):
    return await start_cuecard(nats_url=nats_url, redis_url=redis_url)


@pytest.fixture
async def publish_change(nats_url):
    async with connect_operator(nats_url) as publish_change:
        yield publish_change


@pytest.mark.parametrize("silence_seconds", [0.3, 0.8, 2], ids=["draft", "released", "committed"])
async def test_a_change_applies_to_the_reply_that_was_in_flight(
    cuecard, publish_change, speech, silence_seconds
):
    cuecard.llm.generation_allowed.clear()
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(silence_seconds))
        await cuecard.llm.prompts.get()
        outcome, response = await publish_change({"session": client.session, "scenario": PIRATE})
        assert outcome == "changed"
        assert response["sessions"] == [client.session]
        cuecard.llm.generation_allowed.set()
        await client.send_audio(generate_silence(2))
        assert await client.wait_for_reply() == "pirate Hello there."
        assert (await cuecard.get_history(client.session))[0] == ("user", "Hello there.")
    assert "know" not in str(client.get_events("response.output_audio_transcript.delta"))


async def test_a_greeting_is_spoken_once_even_when_it_races_a_turn(cuecard, publish_change, speech):
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(0.3))
        await cuecard.llm.prompts.get()
        await publish_change({"session": "*", "scenario": PIRATE | {"greeting": "Ahoy!"}})
        await client.send_audio(generate_silence(2))
        assert await client.wait_for_reply() == "Ahoy! pirate Hello there."
        assert await client.request_reply("Again") == "pirate Again"


async def test_a_change_that_races_a_sessions_opening_is_still_greeted(cuecard, publish_change):
    for _ in range(20):
        async with connect(cuecard.url, output="text") as client:
            await publish_change({"session": "*", "scenario": PIRATE | {"greeting": "Ahoy!"}})
            assert await client.wait_for_reply() == "Ahoy!"


async def test_a_change_reaches_only_its_target(cuecard, publish_change):
    async with connect(cuecard.url, user="ana") as ana, connect(cuecard.url, user="bo") as bo:
        await publish_change({"user": "ana", "scenario": PIRATE, "variables": {"theme": "dragons"}})
        assert await ana.request_reply("Hi") == "dragons Hi"
        assert await bo.request_reply("Hi") == "know Hi"
        _, response = await publish_change({"session": "*", "scenario": PIRATE, "id": "mine"})
        assert response["id"] == "mine"
        assert len(response["sessions"]) == 2
        async with connect(cuecard.url) as later_client:
            assert await bo.request_reply("Hi") == "pirate Hi"
            assert await later_client.request_reply("Hi") == "know Hi"


async def test_a_scenario_list_larger_than_a_bus_message_is_returned(
    nats_url, start_cuecard, tmp_path
):
    (directory := tmp_path / "scenarios").mkdir()
    for index in range(100):
        text = f"name: n{index}\ninstructions: Hi.\ngreeting: {'word ' * 3000}"
        (directory / f"{index}.yaml").write_text(text)
    cuecard = await start_cuecard(nats_url=nats_url, scenarios_dir=directory)
    assert len((await cuecard.http.get("/v1/scenarios")).json()["scenarios"]) > 100


async def test_a_burst_of_changes_applies_in_order(cuecard, publish_change):
    async with connect(cuecard.url) as client:
        changes = [
            {"session": client.session, "scenario": PIRATE | {"instructions": f"Rule n{index}."}}
            for index in range(20)
        ]
        await asyncio.gather(*map(publish_change, changes))
        assert await client.request_reply("Hi") == "n19 Hi"


async def test_each_invalid_change_is_rejected_with_its_reason_and_the_old_scenario_continues(
    cuecard, publish_change
):
    async with connect(cuecard.url) as client:
        target = {"session": client.session}
        for payload, cause in [
            (b"not json", "Invalid JSON"),
            (b"\xff\xfe", "UTF-8"),
            (b"[" * 50_000, "Invalid JSON"),
            (b" " * 70_000, "64 KiB"),
            (target, "give a 'scenario'"),
            (target | {"scenario": "nope"}, "no scenario 'nope'"),
            (target | {"scenario": "../etc"}, "not an id"),
            (target | {"scenario": {"name": "a"}}, "scenario.instructions: Field required"),
            (target | {"scenario": PIRATE | {"instructions": "x " * 5000}}, "shorten"),
            (target | {"scenario": PIRATE, "sesion": "x"}, "sesion"),
            ({"session": "a.b", "scenario": PIRATE}, "'a.b' is not an id"),
            ({"session": "s_gone", "scenario": PIRATE}, "no live session s_gone"),
            ({"user": "nobody", "scenario": PIRATE}, "of the user nobody"),
            (target | {"scenario": PIRATE, "variables": {"a": float("nan")}}, "variables.a"),
            (target | {"scenario": "math-tutor", "variables": {"largest": 3}}, "11 to 3 is empty"),
            (target | {"scenario": PIRATE | {"greeting": "{{ 9 ** 9 ** 9 }}"}}, "too large"),
            ({"scenario": PIRATE}, "exactly one"),
        ]:
            outcome, response = await publish_change(payload)
            assert outcome == "rejected"
            assert cause in response["reason"]
        assert await client.request_reply("Hi") == "know Hi"
