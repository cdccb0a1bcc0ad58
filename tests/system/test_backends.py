"""The contract of every backend. `make live` also runs it against the real OpenAI API.

A real model cannot be scripted, so each test uses instructions, which the fakes also follow.
"""

import json
import os
import re
from functools import partial

import pytest

from testkit.fakes.openai.behavior import FakeFunctionCall
from tests.support.client import connect, wait_until_equal
from tests.support.hosted import list_prompt_items
from tests.support.models import generate_silence
from tests.support.operator import connect_operator

API_KEY = os.environ.get("CUECARD_OPENAI_API_KEY") or os.environ.get("OPENAI_API_KEY")
LIVE_MARKS = [pytest.mark.live, pytest.mark.skipif(not API_KEY, reason="OPENAI_API_KEY is not set")]
REPEAT_INSTRUCTION = "Whatever you hear, say exactly this and no more:"
COLORS = ("red", "green", "blue", "yellow", "purple", "orange", "black", "white", "silver")
LONG_REPLY = " ".join(f"The next colour is {color}." for color in COLORS)
EXPRESSION = "4817 * 2953"


def follow_instructions(instructions, last_text):
    return (
        last_text
        if "returned:" in last_text
        else instructions.rpartition(REPEAT_INSTRUCTION)[2].strip()
    )


def build_repeat_scenario(text, **fields):
    return {"name": "test", "instructions": f"{REPEAT_INSTRUCTION} {text}", **fields}


@pytest.fixture(params=["local", "fake", pytest.param("live", marks=LIVE_MARKS)])
async def cuecard(request, nats_url, redis_url, openai, start_cuecard):
    def generate_reply(prompt):
        last_text = list_prompt_items(prompt)[-1][1] or ""
        if prompt.tools and EXPRESSION in last_text:
            return [FakeFunctionCall("calculate", json.dumps({"expression": EXPRESSION}))]
        return [follow_instructions(prompt.instructions, last_text)]

    live_settings = {"backend": "openai", "openai_api_key": API_KEY}
    settings = {"local": {}, "fake": openai.settings, "live": live_settings}[request.param]
    cuecard = await start_cuecard(nats_url=nats_url, redis_url=redis_url, **settings)
    openai.behavior.generate_reply = generate_reply
    cuecard.llm.response = lambda messages: follow_instructions(
        messages[0].content, messages[-1].content
    )
    cuecard.llm.tool_choice = {"name": "calculate", "arguments": {"expression": EXPRESSION}}
    return cuecard


@pytest.fixture
async def client(cuecard, enter_context, nats_url):
    client = await enter_context(connect(cuecard.url))
    publish_change = await enter_context(connect_operator(nats_url))

    async def switch_scenario(scenario):
        assert (await publish_change({"session": client.session, "scenario": scenario}))[
            0
        ] == "changed"

    client.switch_scenario, client.get_history = (
        switch_scenario,
        partial(cuecard.get_history, client.session),
    )
    return client


async def test_a_spoken_turn_gets_a_spoken_reply(client, speech):
    await client.switch_scenario(build_repeat_scenario("The kettle is on."))
    await client.send_audio(speech + generate_silence(2))
    answer = await client.wait_for_reply()
    assert "kettle" in answer
    assert any(client.get_last_audio())
    await wait_until_equal(client.get_history, [("user", "Hello there."), ("assistant", answer)])


async def test_a_switch_speaks_its_greeting_verbatim_and_applies_to_the_next_reply(client):
    await client.switch_scenario(build_repeat_scenario("The kettle is on."))
    await client.request_reply("Hello")
    await client.switch_scenario(
        build_repeat_scenario("The shop is shut.", name="shut", greeting="Closing time!")
    )
    assert await client.wait_for_reply() == "Closing time!"
    assert any(client.get_last_audio())
    assert "shut" in await client.request_reply("Hello again")


async def test_a_tool_is_called_and_its_result_is_spoken(client):
    instructions = "Use the calculator for every sum, and say its result in digits."
    await client.switch_scenario(
        {"name": "sums", "instructions": instructions, "tools": ["calculate"]}
    )
    await client.request_reply(f"What is {EXPRESSION}?")
    assert client.get_events("response.done")[-1]["response"]["metadata"] == {"waiting_for": "tool"}
    assert "14224601" in re.sub(r"\D", "", await client.wait_for_reply())


async def test_a_forbidden_phrase_reaches_neither_the_client_nor_the_history(client):
    await client.switch_scenario(
        build_repeat_scenario("You shall have a full refund.", never_say=["full refund"])
    )
    assert (await client.request_reply("Money back?")).endswith("Let's talk about something else.")
    await wait_until_equal(lambda: get_history_length(client), 2)
    assert "full" not in str([client.get_events("response.done"), await client.get_history()])


async def test_barge_in_stops_a_reply_and_the_model_gets_the_played_text(cuecard, client, speech):
    await client.switch_scenario(build_repeat_scenario(LONG_REPLY))
    await client.send_text("Go on.")
    for _ in range(20):
        await client.wait_for_event("response.output_audio.delta")
    await client.send_audio(speech + generate_silence(2))
    cancelled_response = (await client.wait_for_event("response.done"))["response"]
    assert cancelled_response["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
    played_text = cancelled_response["output"][0]["content"][0]["transcript"]
    assert played_text
    assert COLORS[-1] not in played_text
    reply_id = (await client.wait_for_event("response.created"))["response"]["id"]

    async def get_prompt_history():
        turn = await cuecard.http.get(f"/v1/sessions/{client.session}/turns/{reply_id}")
        return turn.is_success and [
            message["content"] for message in turn.json()["cue"]["messages"][1:]
        ]

    await wait_until_equal(get_prompt_history, ["Go on.", f"{played_text}—", "Hello there."])


async def get_history_length(client):
    return len(await client.get_history())
