"""The hosted backend releases no audio before the guard has approved its text."""

import math

import pytest

from tests.support.client import connect
from tests.support.hosted import decode_words, list_prompt_items

with_each_stream_timing = pytest.mark.parametrize(
    ("realtime_factor", "lag_words"),
    [(math.inf, 0), (8, 0), (8, 4), (8, 50)],
    ids=["at once", "streamed", "transcript behind", "transcript last"],
)
QUIZ = """stages:
  - {name: one, ask: What is 17 plus 26, expect: number, answer: 43}
lines:
  off_topic: {improvise: Chat., otherwise: Later.}
"""


@with_each_stream_timing
async def test_no_part_of_a_forbidden_phrase_is_played(
    openai, start_hosted, realtime_factor, lag_words
):
    reply_text = "Of course we shall gladly give you a full refund today."
    openai.behavior.generate_reply = lambda _: [reply_text]
    openai.behavior.realtime_factor = realtime_factor
    openai.behavior.transcript_lag_words = lag_words
    async with connect((await start_hosted("never_say: [full refund]")).url) as client:
        assert (await client.request_reply("Money back?")).endswith(
            "Let's talk about something else."
        )
        assert not {"full", "refund"} & set(
            decode_words(client.get_last_audio(), reply_text).split()
        )
        openai.behavior.generate_reply = lambda _: ["Fine."]
        await client.request_reply("Well?")
    assert "full" not in str(list_prompt_items(openai.prompts[-1]))


@with_each_stream_timing
async def test_an_item_that_reveals_a_secret_is_not_played_at_all(
    openai, start_hosted, realtime_factor, lag_words
):
    reply_text = "Dinosaurs are splendid creatures and forty three is it."
    openai.behavior.generate_reply = lambda _: [reply_text]
    openai.behavior.realtime_factor = realtime_factor
    openai.behavior.transcript_lag_words = lag_words
    async with connect((await start_hosted(QUIZ)).url) as client:
        await client.wait_for_reply()
        assert (await client.request_reply("I like big dinosaurs")).startswith("Later.")
    assert not (set(reply_text.split()) - {"is"}) & set(
        decode_words(client.get_last_audio(), reply_text).split()
    )


async def test_without_a_secret_audio_streams_during_generation(openai, start_hosted):
    openai.behavior.generate_reply = lambda _: ["We open at nine and close late on every weekday."]
    openai.behavior.faults.append("stall")
    openai.behavior.words_before_fault = 5
    async with connect((await start_hosted("never_say: [full refund]")).url) as client:
        await client.send_text("When?")
        await client.wait_for_event("response.output_audio.delta")
        assert len(openai.prompts) == 1


@with_each_stream_timing
async def test_a_long_reply_is_truncated_at_its_limit(
    openai, start_hosted, realtime_factor, lag_words
):
    first, second = "We open at nine each morning.", "Parking costs extra, call 5550 1994."
    openai.behavior.generate_reply = lambda _: [f"{first} {second}"]
    openai.behavior.realtime_factor = realtime_factor
    openai.behavior.transcript_lag_words = lag_words
    async with connect((await start_hosted("max_sentences: 1")).url) as client:
        assert await client.request_reply("When?") == first
    assert decode_words(client.get_last_audio(), f"{first} {second}") == first


async def test_the_audio_of_a_graded_answer_is_not_in_the_prompt(openai, start_hosted, speech):
    cuecard = await start_hosted()
    cuecard.stt.transcript = "1."
    async with connect(cuecard.url, "math-tutor") as client:
        await client.wait_for_reply()
        await client.send_audio(speech + bytes(96_000))
        assert (await client.wait_for_reply()).startswith("Not")
    assert ("user", None) not in list_prompt_items(openai.prompts[-1])
