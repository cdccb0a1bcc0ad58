"""Tests that a typed turn is applied exactly once, and to the question that was displayed."""

from contextlib import asynccontextmanager

import pytest

from tests.support.client import connect
from tests.support.models import generate_silence
from tests.support.visits import begin_visit, get_session, prolong_sentence, write_quiz

BROKEN_CLOSE_CODE = 4000
CAPTION_DELTA = "response.output_audio_transcript.delta"


@pytest.fixture
async def cuecard(start_cuecard, tmp_path):
    return await start_cuecard(scenarios_dir=write_quiz(tmp_path))


@asynccontextmanager
async def open_quiz(cuecard, key="new"):
    async with connect(cuecard.url, "quiz", events="cuecard", resume=key) as client:
        resumable = await client.wait_for_event("cuecard.resumable")
        client.key, client.visit = resumable["key"], resumable["visit"]
        yield client


async def send_message(client, message_id, text, **fields):
    event = {"type": "cuecard.message", "id": message_id, "visit": client.visit, "text": text}
    await client.connection.send(event | fields)


async def get_attempt_count(cuecard):
    return (await get_session(cuecard))["score"]["attempts"]


async def test_a_repeated_id_is_acknowledged_and_not_applied(cuecard):
    async with open_quiz(cuecard) as client:
        await client.wait_for_reply()
        await send_message(client, "a", "4")
        await client.wait_for_reply()
        await send_message(client, "a", "5")
        assert (await client.wait_for_event("cuecard.message.accepted"))["id"] == "a"
        await send_message(client, "b", "5")
        await client.wait_for_reply()
        assert await get_attempt_count(cuecard) == 2


async def test_a_message_resent_after_a_resume_gets_its_reply_again(cuecard):
    async with open_quiz(cuecard) as first:
        await first.wait_for_reply()
        await send_message(first, "a", "4")
        reply = await first.wait_for_reply()
        await first.connection.close(code=BROKEN_CLOSE_CODE)
    async with open_quiz(cuecard, first.key) as second:
        await send_message(second, "a", "4")
        await second.wait_for_event("cuecard.message.accepted")
        item = (await second.wait_for_event("conversation.item.added"))["item"]
        assert reply.startswith(item["content"][0]["text"])
        assert await get_attempt_count(cuecard) == 1


async def test_a_resent_message_whose_reply_never_played_is_answered(cuecard):
    cuecard.llm.generation_allowed.clear()
    async with connect(cuecard.url, events="cuecard", resume="new") as first:
        resumable = await first.wait_for_event("cuecard.resumable")
        first.visit = resumable["visit"]
        await send_message(first, "a", "Hi")
        await first.wait_for_event("cuecard.message.accepted")
        await first.connection.close(code=BROKEN_CLOSE_CODE)
    async with open_quiz(cuecard, resumable["key"]) as second:
        cuecard.llm.generation_allowed.set()
        await send_message(second, "a", "Hi")
        assert await second.wait_for_reply() == "know Hi"
        assert (await cuecard.get_history(second.session)).count(("user", "Hi")) == 1


async def test_a_message_for_an_ended_visit_is_rejected(cuecard):
    async with open_quiz(cuecard) as client:
        await begin_visit(cuecard, "bo")
        await client.wait_for_event("cuecard.visit")
        await send_message(client, "a", "My secret")
        assert (await client.wait_for_event("error"))["error"]["code"] == "visit_ended"


async def test_a_stock_clients_typed_answer_is_marked_once_its_question_is_captioned(cuecard):
    prolong_sentence(cuecard, "2 plus 3")
    async with connect(cuecard.url, "quiz") as client:
        await client.wait_for_event(CAPTION_DELTA)
        assert (await client.request_reply("5")).startswith("Correct.")


@pytest.mark.parametrize(
    ("character_count", "expected_attempts"), [(len("What is 2 plus 3?"), 1), (len("What is"), 0)]
)
async def test_only_the_displayed_caption_counts(cuecard, character_count, expected_attempts):
    prolong_sentence(cuecard, "2 plus 3")
    async with open_quiz(cuecard) as client:
        item_id = (await client.wait_for_event(CAPTION_DELTA))["item_id"]
        displayed = {"item_id": item_id, "characters": character_count}
        await send_message(client, "a", "5", displayed=displayed)
        await client.wait_for_event("cuecard.message.accepted")
        await client.wait_for_event("response.output_audio.delta")
        turns = (await cuecard.http.get(f"/v1/sessions/{client.session}/turns")).json()
        assert len(turns[0]["heard"] or "") == character_count
        assert await get_attempt_count(cuecard) == expected_attempts


async def test_a_spoken_answer_over_a_captioned_question_is_not_marked(cuecard, speech):
    prolong_sentence(cuecard, "2 plus 3")
    cuecard.stt.transcript = "5"
    async with connect(cuecard.url, "quiz") as client:
        await client.wait_for_event(CAPTION_DELTA)
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_event("response.done")
        assert (await client.wait_for_event(CAPTION_DELTA))["delta"] == "What is 2 plus 3?"
