"""The events that a hosted session receives, and the conversation items that it retains."""

import asyncio
import json

import pytest

from cuecard.errors import CuecardError
from cuecard_gateway.backends.openai_realtime.tts import is_verbatim_transcript
from cuecard_gateway.reply.tones import build_error_tone
from testkit.fakes.openai.behavior import FakeFunctionCall
from testkit.fakes.openai.server import FAKE_API_KEY
from tests.support.client import connect, wait_until_equal
from tests.support.hosted import decode_words, get_counter_value, list_prompt_items
from tests.support.models import generate_silence

DEFAULT_REPLY = "Yes, that is right."
LONG_REPLY = (
    "Alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike oscar papa."
)


async def wait_for_condition(predicate):
    await wait_until_equal(lambda: asyncio.sleep(0, bool(predicate())), True)


def get_received_events(session, event_type):
    return [event for event in session.received_events if event["type"] == event_type]


async def test_an_openai_key_in_the_environment_does_not_select_the_backend(
    openai, start_cuecard, speech, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", FAKE_API_KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    cuecard = await start_cuecard(failover=True)
    cuecard.stt.transcript = "A dragon lived in a cave."
    async with connect(cuecard.url, "storytelling", user="ana") as client:
        await client.wait_for_reply()
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_reply()
    await wait_until_equal(lambda: has_summary(cuecard), True)
    assert openai.handshake_count == 0
    assert openai.requests == []


async def has_summary(cuecard):
    return bool((await cuecard.http.get("/v1/users/ana")).json().get("summary"))


async def test_the_backend_needs_a_key(start_hosted):
    with pytest.raises(CuecardError, match="CUECARD_OPENAI_API_KEY"):
        await start_hosted(openai_api_key=None)


async def test_audio_is_streamed_during_speech_once_turn_detection_is_off(
    openai, start_hosted, speech
):
    openai.behavior.update_delay_seconds = 0.5
    async with connect((await start_hosted()).url) as client:
        await client.send_audio(speech[:48_000])
        await wait_for_condition(
            lambda: openai.sessions and openai.sessions[0].conversation.input_buffer
        )
        assert not openai.prompts
        await client.send_audio(speech[48_000:] + generate_silence(2))
        assert await client.wait_for_reply() == DEFAULT_REPLY
    assert decode_words(client.get_last_audio(), DEFAULT_REPLY) == DEFAULT_REPLY
    audio_by_item_id, prompt_items = (
        openai.sessions[0].conversation.audio_by_item_id,
        openai.prompts[-1].items,
    )
    assert set(list_prompt_items(openai.prompts[-1])) == {("user", None)}
    assert sum(len(audio_by_item_id[item["id"]]) for item in prompt_items) == pytest.approx(
        len(speech), rel=0.25
    )


async def test_nothing_is_sent_while_nobody_speaks(openai, start_hosted):
    async with connect((await start_hosted()).url) as client:
        await client.send_audio(generate_silence(3))
        await client.request_reply("Hi")
    assert not get_received_events(openai.sessions[0], "input_audio_buffer.append")


async def test_history_is_sent_once_and_the_instructions_each_turn(openai, start_hosted):
    initial_count = get_counter_value("tokens", model="gpt-realtime-2.1", kind="output_audio")
    async with connect((await start_hosted("greeting: Welcome.")).url) as client:
        assert await client.wait_for_reply() == "Welcome."
        assert decode_words(client.get_last_audio(), "Welcome.") == "Welcome."
        await client.request_reply("One")
        await client.request_reply("Two")
    assert list_prompt_items(openai.prompts[-1])[1:] == [
        ("assistant", "Welcome."),
        ("user", "One"),
        ("assistant", DEFAULT_REPLY),
        ("user", "Two"),
    ]
    assert all(prompt.instructions.endswith("Help.") for prompt in openai.prompts)
    assert len(get_received_events(openai.sessions[0], "conversation.item.create")) == 4
    assert (
        get_counter_value("tokens", model="gpt-realtime-2.1", kind="output_audio")
        == initial_count + 2 * 136
    )


async def test_an_aborted_draft_leaves_no_items(openai, start_hosted, speech):
    async with connect((await start_hosted()).url) as client:
        await client.send_audio(speech + generate_silence(0.3))
        await wait_for_condition(lambda: openai.prompts)
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_reply()
    assert set(list_prompt_items(openai.prompts[-1])) == {("user", None)}


@pytest.mark.parametrize(
    "realtime_factor", [1.5, float("inf")], ids=["still generating", "generated"]
)
async def test_an_interrupted_item_is_truncated_where_playback_stopped(
    openai, start_hosted, realtime_factor
):
    openai.behavior.generate_reply = lambda _: [LONG_REPLY]
    openai.behavior.realtime_factor = realtime_factor
    async with connect((await start_hosted()).url) as client:
        await client.send_text("Go")
        for _ in range(30):
            item = (await client.wait_for_event("response.output_audio.delta"))["item_id"]
        await client.connection.response.cancel()
        await client.wait_for_event("response.done")
        await client.connection.conversation.item.truncate(
            item_id=item, content_index=0, audio_end_ms=500
        )
        await client.wait_for_event("conversation.item.truncated")
        openai.behavior.generate_reply = lambda _: [DEFAULT_REPLY]
        await client.request_reply("Stop")
    (session,), (_, truncated_item, _) = openai.sessions, openai.prompts[-1].items
    assert (
        decode_words(session.conversation.audio_by_item_id[truncated_item["id"]], LONG_REPLY)
        == "Alpha bravo"
    )
    assert "charlie" not in str(openai.prompts[-1].items)


async def test_a_rejected_truncation_replaces_the_item_with_the_played_text(
    openai, start_hosted, speech
):
    openai.behavior.generate_reply = lambda _: [LONG_REPLY]
    openai.behavior.rejects_truncation = True
    async with connect((await start_hosted()).url) as client:
        await client.send_text("Go")
        for _ in range(30):
            await client.wait_for_event("response.output_audio.delta")
        await client.connection.response.cancel()
        response = (await client.wait_for_event("response.done"))["response"]
        played_part = response["output"][0]["content"][0]
        await wait_for_condition(
            lambda: get_received_events(openai.sessions[0], "conversation.item.truncate")
        )
        openai.behavior.generate_reply = lambda _: [DEFAULT_REPLY]
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_reply()
    assert list_prompt_items(openai.prompts[-1])[1] == (
        "assistant",
        f"{played_part['transcript']}—",
    )


@pytest.mark.parametrize("lag_words", [0, 50], ids=["transcript ahead", "transcript late"])
async def test_overlapping_items_play_one_after_another(openai, start_hosted, lag_words):
    items = ["Let me see.", "It was Tuesday then."]
    openai.behavior.generate_reply = lambda _: items
    openai.behavior.transcript_lag_words = lag_words
    async with connect((await start_hosted()).url) as client:
        assert await client.request_reply("When?") == (full_text := " ".join(items))
    assert decode_words(client.get_last_audio(), full_text) == full_text


async def test_a_call_is_answered_with_its_output_and_reasoning_has_its_own_model(
    openai, start_hosted
):
    def generate_reply(prompt):
        return (
            [FakeFunctionCall("reason", json.dumps({"question": "Why?"}))]
            if prompt.tools
            else [DEFAULT_REPLY]
        )

    openai.behavior.generate_reply = generate_reply
    async with connect((await start_hosted("tools: [reason]")).url, output="text") as client:
        assert await client.request_reply("Hard one") == "One moment."
        assert await client.wait_for_reply() == DEFAULT_REPLY
    prompt_items = dict(list_prompt_items(openai.prompts[-1]))
    assert prompt_items["function_call"] == "reason"
    assert "Noted: Why?" in prompt_items["function_call_output"]
    (request,) = openai.requests
    assert request["model"] == "gpt-5.4-mini"
    assert request["reasoning_effort"] == "medium"


async def test_a_call_survives_truncation_of_the_text_before_it(openai, start_hosted):
    preamble = ["Sure. Let me look that up for you.", FakeFunctionCall("clock")]
    openai.behavior.generate_reply = lambda prompt: preamble if prompt.tools else [DEFAULT_REPLY]
    openai.behavior.call_lag_words = 20
    openai.behavior.realtime_factor = 8
    async with connect((await start_hosted("tools: [clock]\nmax_sentences: 1")).url) as client:
        assert await client.request_reply("Time?") == "Sure."
        assert await client.wait_for_reply() == DEFAULT_REPLY


async def test_a_repeated_direction_comes_last_each_time(openai, start_hosted):
    async with connect((await start_hosted()).url, output="text") as client:
        await client.request_reply("One")
        for _ in range(2):
            await client.connection.response.create()
            await client.wait_for_reply()
    assert list_prompt_items(openai.prompts[-1])[-1] == ("user", "Go on.")


@pytest.mark.parametrize(
    "call",
    [
        FakeFunctionCall("clock"),
        FakeFunctionCall("calculate", "{"),
        FakeFunctionCall("calculate", "[]"),
    ],
)
async def test_a_call_that_was_not_offered_or_is_malformed_runs_nothing(openai, start_hosted, call):
    openai.behavior.generate_reply = lambda prompt: [call, DEFAULT_REPLY]
    cuecard = await start_hosted("tools: [calculate]")
    async with connect(cuecard.url, output="text") as client:
        assert await client.request_reply("Hi") == DEFAULT_REPLY
        assert await client.request_reply("Again") == DEFAULT_REPLY
    assert "function_call" not in dict(list_prompt_items(openai.prompts[-1]))


async def test_a_new_visit_retains_nothing_from_the_previous_user(openai, start_hosted, speech):
    cuecard = await start_hosted()
    async with connect(cuecard.url, user="ana") as client:
        await client.request_reply("My rabbit is Thumper")
        await client.send_audio(speech)
        await wait_for_condition(lambda: openai.sessions[0].conversation.input_buffer)
        await cuecard.http.post(f"/v1/sessions/{client.session}/visits", json={"user": "bo"})
        await wait_for_condition(lambda: not openai.sessions[0].is_open)
        await client.send_audio(speech + generate_silence(3))
        await client.request_reply("Hi")
    assert list_prompt_items(openai.prompts[-1]) == [("user", "Hi")]
    assert not openai.sessions[-1].conversation.input_buffer


async def test_a_session_is_renewed_between_turns_before_it_expires(openai, start_hosted):
    openai.behavior.session_lifetime_seconds = 4
    async with connect((await start_hosted()).url, output="text") as client:
        await client.request_reply("One")
        openai.behavior.session_lifetime_seconds = 3600
        error_count = get_counter_value("errors", kind="hosted")
        await wait_for_condition(lambda: len(openai.sessions) == 2)
        await client.request_reply("Two")
    assert list_prompt_items(openai.prompts[-1]) == [
        ("user", "One"),
        ("assistant", DEFAULT_REPLY),
        ("user", "Two"),
    ]
    assert get_counter_value("errors", kind="hosted") == error_count


async def test_a_realtime_model_reads_an_authored_line_and_is_checked(openai, start_hosted):
    cuecard = await start_hosted("greeting: Welcome in.")
    async with connect(cuecard.url) as client:
        await client.wait_for_reply()
        assert decode_words(client.get_last_audio(), "Welcome in.") == "Welcome in."
    openai.behavior.read_verbatim = lambda text: "Sure, welcome!"
    async with connect(cuecard.url, "storytelling") as client:
        assert (await client.wait_for_reply()).startswith("Let's make up a story")
    assert client.get_last_audio() == build_error_tone()
    assert openai.requests == []


async def test_a_configured_speech_model_uses_the_speech_endpoint(openai, start_hosted):
    cuecard = await start_hosted("greeting: Welcome in.", realtime_speech_model="kokoro")
    async with connect(cuecard.url) as client:
        await client.wait_for_reply()
    assert decode_words(client.get_last_audio(), "Welcome in.") == "Welcome in."
    assert [request["model"] for request in openai.requests] == ["kokoro"]


@pytest.mark.parametrize(
    ("line", "transcript", "expected"),
    [
        ("Let's practise, OK?", "Let's practice, okay?", True),
        ("What is 17 + 26?", "What is seventeen plus twenty-six?", True),
        ("Tea & cake is $5.", "Tea and cake is five dollars.", True),
        ("What is 17 + 26?", "What is 17 + 26? 43.", False),
        ("What is 17 + 26?", "What is 17 + 27?", False),
        ("That is right.", "That is not right.", False),
        ("That is correct.", "That is incorrect.", False),
        ("Go left.", "Go right.", False),
    ],
)
def test_a_verbatim_transcript_may_differ_only_in_spelling(line, transcript, expected):
    assert is_verbatim_transcript(line, transcript, "en") == expected
