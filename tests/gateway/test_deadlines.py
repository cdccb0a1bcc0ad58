"""Token deadlines and filler audio, on a virtual clock."""

import asyncio

import httpx2
import numpy as np
import pytest

from cuecard.errors import ModelError
from cuecard.messages.cues import ToolOffer
from cuecard_audio.stt.openai_compatible import OpenAICompatibleSTT
from cuecard_gateway.reply.filler import remove_fillers
from cuecard_gateway.tts.openai_compatible import OpenAICompatibleTTS
from tests.support.cascade import MESSAGES, create_client, open_cascade, run_turn, stream_steps

pytestmark = pytest.mark.looptime

FAULT_LINE = "Sorry, something has gone wrong on my side."
OFFER = ToolOffer(messages=MESSAGES, tools=[], json_schema={"type": "object"}, waiting="Wait.")
FOREVER_SECONDS = 10_000
PROGRESS = None


@pytest.mark.parametrize("owner", ["other", "llamacpp"])
@pytest.mark.parametrize("offer", [None, OFFER], ids=["reply", "tool selection"])
async def test_a_hung_server_gets_the_fault_line(owner, offer):
    async with open_cascade(stream_steps((FOREVER_SECONDS, "No.")), owner) as cascade:
        turn = await run_turn(cascade, offer)
    assert turn.caption == f"One moment. {FAULT_LINE}"
    assert turn.seconds == pytest.approx(8)


async def test_a_hang_in_mid_sentence_gets_a_tone_and_then_the_fault_line():
    async with open_cascade(
        stream_steps((0, "The city is in "), (FOREVER_SECONDS, "Rome."))
    ) as cascade:
        turn = await run_turn(cascade)
    assert [frame.caption for frame in turn.frames] == ["The city is in", "", "—", f" {FAULT_LINE}"]


async def test_slow_prompt_processing_is_covered_by_fillers():
    async with open_cascade(
        stream_steps(*[(3, PROGRESS)] * 30, (1, "Yes.")), "llamacpp"
    ) as cascade:
        turn = await run_turn(cascade)
    assert turn.caption.endswith("One moment. Yes.")
    assert turn.longest_gap < 5
    assert [frame.caption for frame in turn.frames if frame.timing] == [" Yes."]


@pytest.mark.parametrize(("delay_seconds", "with_audio"), [(3.5, True), (7, False)])
async def test_a_fast_or_text_only_reply_has_no_filler(delay_seconds, with_audio):
    async with open_cascade(stream_steps((delay_seconds, "Yes."))) as cascade:
        turn = await run_turn(cascade, with_audio=with_audio)
    assert [frame.caption for frame in turn.frames] == ["Yes."]


@pytest.mark.parametrize(
    ("played_text", "played_ms", "expected_text", "expected_ms"),
    [
        ("One", 100, "", 0),
        ("One moment. Yes. One moment.", 750, "Yes.", 250),
        ("One moment. Yes. One moment. One moment.", 900, "Yes. One moment.", 400),
    ],
)
async def test_only_fillers_are_left_out_of_the_history(
    played_text, played_ms, expected_text, expected_ms
):
    async with open_cascade(stream_steps((5, "Yes. "), (5, "One moment."))) as cascade:
        reply = (await run_turn(cascade)).reply
    reply.played_text, reply.played_ms = played_text, played_ms
    recorded = remove_fillers(reply)
    assert recorded.played_text == expected_text
    assert recorded.played_ms == expected_ms


@pytest.mark.parametrize("owner", ["other", "llamacpp"])
async def test_the_timeout_grows_to_fit_a_server_that_is_always_slow(owner):
    async with open_cascade(stream_steps((25, "Yes.")), owner) as cascade:
        assert (await run_turn(cascade)).caption.endswith(FAULT_LINE)
        await asyncio.sleep(20)
        assert (await run_turn(cascade)).caption.endswith("Yes.")


@pytest.mark.parametrize("owner", ["other", "llamacpp"])
async def test_one_hung_request_does_not_block_the_next_turn(owner):
    handlers = [stream_steps((0, "Yes.")), stream_steps((FOREVER_SECONDS, "No."))]
    async with open_cascade(lambda: handlers.pop()(), owner) as cascade:
        await run_turn(cascade)
        assert (await run_turn(cascade)).caption == "Yes."


@pytest.mark.parametrize(("load_seconds", "first_ending"), [(20, "Yes."), (200, FAULT_LINE)])
async def test_a_timeout_does_not_abort_ollamas_model_load(load_seconds, first_ending):
    is_loaded = False

    async def load_and_answer():
        nonlocal is_loaded
        await asyncio.sleep(0 if is_loaded else load_seconds)  # A disconnect aborts the load.
        is_loaded = True
        return await stream_steps((0, "Yes."))()

    async with open_cascade(load_and_answer, "library") as cascade:
        assert (await run_turn(cascade)).caption.endswith(first_ending)
        await asyncio.sleep(load_seconds)
        assert (await run_turn(cascade)).caption == "Yes."


async def test_a_hung_speech_server_gets_tones_and_then_the_fault_line():
    voice = OpenAICompatibleTTS(create_client(lambda: asyncio.sleep(FOREVER_SECONDS)), "any", "any")
    async with open_cascade(stream_steps((0, "Yes.")), voice=voice) as cascade:
        turn = await run_turn(cascade)
    assert turn.caption == FAULT_LINE
    assert turn.longest_gap < 5.5


async def test_a_slow_transcription_server_times_out_only_once():
    async def answer_slowly():
        await asyncio.sleep(9)
        return httpx2.Response(200, json={"text": "Hello."})

    samples = np.zeros(1600, np.float32)
    async with OpenAICompatibleSTT.open(create_client(answer_slowly), "any", "en") as stt:
        with pytest.raises(ModelError, match="no answer in 5 s"):
            await stt.transcribe(samples)
        await asyncio.sleep(5)
        assert (await stt.transcribe(samples)).text == "Hello."
