"""The conversation continues through each known failure of the hosted service."""

import asyncio
from functools import partial

import pytest

from cuecard.inference.openai_client import ACCOUNT_ERROR_CODES
from cuecard_gateway.backends import failover
from cuecard_gateway.backends.openai_realtime import factory
from testkit.fakes.openai.behavior import FakeFunctionCall
from tests.support.client import connect, wait_until_equal
from tests.support.endpoint import serve_endpoint
from tests.support.hosted import get_counter_value, list_prompt_items
from tests.support.models import generate_silence

DEFAULT_REPLY = "Yes, that is right."
FAULT_LINE = "Sorry, something has gone wrong on my side."
OUTAGES = ["drop", "stall", "429", "session_expired", "failed:server_error"]
REQUEST_ERRORS = [
    *("input_audio_buffer_commit_empty", "conversation_already_has_active_response"),
    *("response_cancel_not_active", "unsupported_content_type", "cannot_update_voice"),
    *("invalid_value", "string_above_max_length", "failed:rate_limit_exceeded"),
]


@pytest.fixture(autouse=True)
def short_stall_timeout(monkeypatch):
    monkeypatch.setattr(factory, "STALL_TIMEOUT_SECONDS", 2.5)


def inject_fault(openai, fault):
    if fault == "429":
        openai.behavior.handshake_errors.append((429, "rate_limit_exceeded"))
        openai.sessions[-1].disconnect()
    else:
        openai.behavior.faults.append(fault)


async def read_failed_reply(client):
    assert (await client.wait_for_event("error"))["error"]["code"] == "reply_failed"
    response = (await client.wait_for_event("response.done"))["response"]
    assert response["status"] == "failed"
    assert any(client.get_last_audio())
    return response["output"][0]["content"][0]["transcript"]


@pytest.mark.parametrize("fault", OUTAGES + REQUEST_ERRORS)
async def test_no_finished_turn_is_lost(openai, start_hosted, speech, fault):
    cuecard = await start_hosted(drafts=False)
    async with connect(cuecard.url) as client:
        await client.request_reply("One")
        inject_fault(openai, fault)
        await client.send_audio(speech + generate_silence(2))
        assert await client.wait_for_reply() == DEFAULT_REPLY
        history = [("user", "One"), ("assistant", DEFAULT_REPLY), ("user", "Hello there.")]
        await wait_until_equal(
            partial(cuecard.get_history, client.session), [*history, ("assistant", DEFAULT_REPLY)]
        )
    assert list_prompt_items(openai.prompts[-1]) in (history, [*history[:2], ("user", None)])


@pytest.mark.parametrize("fault", OUTAGES)
@pytest.mark.parametrize("moment", ["as it calls", "while the tool runs"])
async def test_no_tool_call_is_repeated(
    openai, start_hosted, enter_context, tmp_path, fault, moment
):
    tool = await enter_context(serve_endpoint())
    tool.build_response = lambda _: {"table": 7}
    tool.response_allowed.clear()
    (tools_file := tmp_path / "tools.yaml").write_text(
        f"http:\n  book: {{url: '{tool.url}', description: Book.}}"
    )
    openai.behavior.generate_reply = lambda prompt: [
        FakeFunctionCall("book") if prompt.tools else DEFAULT_REPLY
    ]
    openai.behavior.words_before_fault = 5
    cuecard = await start_hosted("tools: [book]", tools_file=tools_file)
    async with connect(cuecard.url, output="text") as client:
        await wait_until_equal(lambda: asyncio.sleep(0, len(openai.sessions)), 1)
        if moment == "as it calls":
            inject_fault(openai, fault)
        assert await client.request_reply("A table, please") == "One moment."
        await tool.requests.get()
        if moment == "while the tool runs":
            openai.behavior.words_before_fault = 0
            inject_fault(openai, fault)
        tool.response_allowed.set()
        assert await client.wait_for_reply() == DEFAULT_REPLY
    assert tool.requests.empty()
    assert "book() returned" in str(list_prompt_items(openai.prompts[-1]))


async def test_a_reply_is_restarted_after_a_disconnect(openai, start_hosted):
    openai.behavior.faults.append("drop")
    openai.behavior.words_before_fault = 3
    openai.behavior.realtime_factor = 5
    async with connect((await start_hosted()).url) as client:
        assert (played_text := await client.request_reply("One")).endswith(f" {DEFAULT_REPLY}")
        await client.request_reply("Two")
    assert list_prompt_items(openai.prompts[-1])[1] == ("assistant", played_text)


@pytest.mark.parametrize("code", ACCOUNT_ERROR_CODES)
async def test_an_account_error_is_not_retried_until_the_next_turn(openai, start_hosted, code):
    async with connect((await start_hosted()).url) as client:
        openai.behavior.faults.append(code)
        await client.send_text("One")
        assert await read_failed_reply(client) == FAULT_LINE
        assert openai.handshake_count == 2  # The second connection reads the fault line.
        assert await client.request_reply("Two") == DEFAULT_REPLY
    assert list_prompt_items(openai.prompts[-1])[0] == ("user", "One")


async def test_a_wrong_key_is_tried_once_a_turn_and_never_logged(openai, start_hosted, capfd):
    async with connect((await start_hosted(openai_api_key="sk-wrong")).url) as client:
        await client.send_text("One")
        assert await read_failed_reply(client) == FAULT_LINE
    assert openai.handshake_count <= 3  # At the start, for the turn, and for the fault line.
    assert "sk-wrong" not in str(capfd.readouterr())


async def test_an_outage_gets_an_error_tone_and_a_caption(openai, start_hosted):
    openai.is_down = True
    async with connect((await start_hosted()).url) as client:
        await client.send_text("One")
        assert await read_failed_reply(client) == FAULT_LINE
        openai.is_down = False
        assert await client.request_reply("Two") == DEFAULT_REPLY


async def test_without_tts_the_reply_to_distress_is_still_captioned(openai, start_hosted):
    openai.is_down = True
    async with connect((await start_hosted()).url, events="cuecard") as client:
        assert "someone you trust" in await client.request_reply("My dad hits me")
    assert any(client.get_last_audio())
    assert "voice is not working" in client.get_events("cuecard.notice")[0]["message"]


async def test_a_visit_that_ends_in_mid_reply_causes_no_failover(openai, start_hosted):
    openai.behavior.realtime_factor = 1
    cuecard = await start_hosted(failover=True)
    async with connect(cuecard.url) as client:
        await client.send_text("One")
        await client.wait_for_event("response.output_audio.delta")
        await cuecard.http.post(f"/v1/sessions/{client.session}/visits", json={})
        assert await client.request_reply("Two") == DEFAULT_REPLY


@pytest.mark.parametrize("fault", ["stall", "drop", "insufficient_quota"])
async def test_it_fails_over_to_the_cascade_and_back(openai, start_hosted, monkeypatch, fault):
    cuecard, initial_count = await start_hosted(failover=True), get_counter_value("failovers")
    async with connect(cuecard.url) as client:
        await client.request_reply("One")
        monkeypatch.setattr(failover, "COOLDOWN_SECONDS", 0)
        inject_fault(openai, fault)
        assert await client.request_reply("Two") == "Help Two"
        assert await client.request_reply("Three") == DEFAULT_REPLY
    local_prompt = [message.content for message in cuecard.llm.prompts.get_nowait()[1:]]
    assert local_prompt == ["One", DEFAULT_REPLY, "Two"]
    assert [text for _, text in list_prompt_items(openai.prompts[-1])] == [
        *local_prompt,
        "Help Two",
        "Three",
    ]
    assert get_counter_value("failovers") == initial_count + 1


async def test_an_authored_line_fails_over_and_starts_the_cooldown(openai, start_hosted):
    openai.is_down = True
    cuecard = await start_hosted("greeting: Welcome.", failover=True)
    initial_count = get_counter_value("failovers")
    async with connect(cuecard.url) as client:
        assert await client.wait_for_reply() == "Welcome."
        assert await client.request_reply("One") == "Help One"
    assert cuecard.tts.clauses[0] == "Welcome."
    assert get_counter_value("failovers") == initial_count + 1
