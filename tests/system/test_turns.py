"""Turn-taking through all the services, on both kinds of bus and store."""

import asyncio
from functools import partial

import pytest

from cuecard.errors import ModelError
from tests.support.client import TRANSCRIBED, connect, wait_until_equal
from tests.support.models import generate_silence

LONG_ANSWER = " ".join(f"This is sentence {letter}." for letter in "abcdefghijklmnop")


@pytest.fixture(params=["embedded", "on servers"])
def servers(request):
    names = ("nats_url", "redis_url") if request.param == "on servers" else ()
    return {name: request.getfixturevalue(name) for name in names}


@pytest.fixture
async def cuecard(servers, start_cuecard):
    return await start_cuecard(**servers)


async def test_the_model_is_given_the_conversation_so_far(cuecard, speech):
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(2))
        first = await client.wait_for_reply()
        await client.request_reply("And then?")
    prompts = [cuecard.llm.prompts.get_nowait() for _ in range(cuecard.llm.prompts.qsize())]
    assert [message.content for message in prompts[-1][1:]] == ["Hello there.", first, "And then?"]


async def test_generation_starts_in_the_pause_and_is_committed_only_when_the_turn_is_final(
    cuecard, speech
):
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(0.3))
        await cuecard.llm.prompts.get()
        assert await cuecard.get_history(client.session) == []
        await client.send_audio(generate_silence(0.55))
        answer = await client.wait_for_reply()
        await client.send_audio(generate_silence(1))
        expected = [("user", "Hello there."), ("assistant", answer)]
        await wait_until_equal(partial(cuecard.get_history, client.session), expected)


async def test_a_speaker_who_resumes_gets_one_merged_turn(cuecard, speech):
    cuecard.stt.transcript, cuecard.llm.response = "Forty.", LONG_ANSWER[:159]
    async with connect(cuecard.url) as client:
        await client.send_audio(speech + generate_silence(0.9))
        await client.wait_for_event("response.output_audio.delta")
        cuecard.stt.transcript = "Three."
        await client.send_audio(speech + generate_silence(3))
        await client.wait_for_event("conversation.item.deleted")
        answer = await client.wait_for_reply()
        expected = [("user", "Forty. Three."), ("assistant", answer)]
        await wait_until_equal(partial(cuecard.get_history, client.session), expected)


async def test_barge_in_stops_the_reply_and_history_keeps_the_played_text(cuecard, speech):
    cuecard.llm.response = LONG_ANSWER
    async with connect(cuecard.url) as client:
        await client.send_text("Tell me everything.")
        for _ in range(20):
            await client.wait_for_event("response.output_audio.delta")
        cuecard.llm.response = "Sorry."
        await client.send_audio(speech + generate_silence(2))
        cancelled_response = (await client.wait_for_event("response.done"))["response"]
        assert cancelled_response["status_details"] == {
            "type": "cancelled",
            "reason": "turn_detected",
        }
        await client.wait_for_event(TRANSCRIBED)
        assert await client.wait_for_reply() == "Sorry."
        played_text = cancelled_response["output"][0]["content"][0]["transcript"]
        assert LONG_ANSWER.startswith(played_text)
        assert 0 < len(played_text) < len(LONG_ANSWER)
        assert (await cuecard.get_history(client.session))[1] == ("assistant", played_text)


@pytest.mark.parametrize("transcript", ["", "Mm-hmm."])
async def test_noise_or_a_backchannel_does_not_interrupt_the_reply(cuecard, speech, transcript):
    cuecard.llm.response, cuecard.stt.transcript = LONG_ANSWER[:99], transcript
    async with connect(cuecard.url) as client:
        await client.send_text("Tell me everything.")
        await client.wait_for_event("response.output_audio.delta")
        await client.send_audio(speech[12_000:24_000] + generate_silence(1))
        assert await client.wait_for_reply() == LONG_ANSWER[:99]
    assert not client.get_events("input_audio_buffer.speech_started")


async def test_an_authored_line_is_synthesised_once(cuecard):
    for _ in range(2):
        async with connect(cuecard.url, "storytelling") as client:
            await client.wait_for_reply()
    assert len(cuecard.tts.clauses) == len(set(cuecard.tts.clauses)) == 3


async def test_a_failed_model_is_reported_and_the_next_turn_tries_again(cuecard):
    cuecard.llm.response = ModelError("at a secret address")
    async with connect(cuecard.url) as client:
        await client.send_text("Hi")
        assert "secret" not in (await client.wait_for_event("error"))["error"]["message"]
        assert (await client.wait_for_event("response.done"))["response"]["status"] == "failed"
        cuecard.llm.response = "Back."
        assert await client.request_reply("Hello?") == "Back."


async def test_sessions_are_isolated_and_leave_no_keys_in_the_store(cuecard):
    async def run_session(name):
        async with connect(cuecard.url, output="text") as client:
            for _ in range(3):
                assert await client.request_reply(name) == f"know {name}"
            assert {text.split()[-1] for _, text in await cuecard.get_history(client.session)} == {
                name
            }

    await asyncio.gather(*(run_session(f"name{index}") for index in range(10)))
    await wait_until_equal(lambda: cuecard.runtime.store.list_keys(""), [])
