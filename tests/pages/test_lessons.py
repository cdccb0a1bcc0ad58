"""Typed answers, progress and starting again."""

import pytest
from playwright.async_api import expect

from tests.support.browser import click_button, open_page, submit_message
from tests.support.visits import get_session, prolong_sentence, start_quiz, write_quiz


@pytest.fixture
async def cuecard(start_cuecard, tmp_path):
    return await start_cuecard(scenarios_dir=write_quiz(tmp_path))


@pytest.fixture
async def page(cuecard, enter_context):
    return await enter_context(open_page(f"{cuecard.url}/?scenario=quiz"))


async def reply_to(page, caption, text):
    await expect(page.locator("#captions p").last).to_contain_text(caption)
    await submit_message(page, text)


async def test_an_answer_is_scored_while_its_captioned_question_still_plays(cuecard, page):
    prolong_sentence(cuecard, "4 plus 3")
    await start_quiz(cuecard, page)
    await submit_message(page, "5")
    await reply_to(page, "4 plus 3", "7")
    await expect(page.locator("#progress")).to_contain_text("2 right")
    await expect(page.locator("#captions")).to_contain_text("What is 4 plus 3?")


async def test_an_answer_to_a_question_that_is_not_yet_captioned_is_not_scored(cuecard, page):
    prolong_sentence(cuecard, "Now for")
    await start_quiz(cuecard, page)
    await submit_message(page, "5")
    await reply_to(page, "Now for", "7")
    await expect(page.locator("#captions p").last).to_have_text("What is 4 plus 3?")
    assert (await get_session(cuecard))["score"]["attempts"] == 1


async def test_stopping_at_the_first_question_shows_no_stage_as_done(cuecard, page):
    await start_quiz(cuecard, page)
    await reply_to(page, "2 plus 3", "goodbye")
    await expect(page.locator("#captions p").last).to_have_text("The quiz is over.")
    await expect(page.locator("#progress .done")).to_have_count(0)
    await expect(page.locator("#progress b")).to_have_text("Ended")


async def test_a_finished_lesson_starts_again_for_the_next_visitor(cuecard, page):
    await start_quiz(cuecard, page)
    for question, answer in [("2 plus 3", "5"), ("4 plus 3", "7"), ("6 plus 3", "9")]:
        await reply_to(page, question, answer)
    await expect(page.locator("#progress b")).to_have_text("Finished")
    await expect(page.locator("#progress .done")).to_have_count(3)
    await click_button(page, "Start again")
    await expect(page.locator("#captions p")).to_have_text(["What is 2 plus 3?"])
    await expect(page.locator("#progress")).to_have_text("first1 of 3")
