"""Sign-outs, messages and codes across a broken connection."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.browser import (
    NETWORK_ERRORS,
    assert_accessible,
    click_button,
    open_page,
    submit_message,
)
from tests.support.client import wait_until_equal
from tests.support.proxy import open_proxy
from tests.support.visits import add_user, end_session, get_session, start_quiz, write_quiz

PAST_RESUME_TIMEOUT_MS = 66_000


@pytest.fixture
async def cuecard(start_cuecard, tmp_path):
    return await start_cuecard(scenarios_dir=write_quiz(tmp_path))


@pytest.fixture
async def proxy(cuecard, enter_context):
    return await enter_context(open_proxy(cuecard.url))


def open_quiz(proxy, query="", **options):
    url = f"{proxy.url}/?scenario=quiz{query}"
    return open_page(url, expected_errors=NETWORK_ERRORS, clock=True, **options)


async def disconnect(proxy, page):
    proxy.disconnect()
    await expect(page.locator("#state")).to_have_text("Reconnecting")


async def reconnect(proxy, page):
    proxy.reconnect()
    await expect(page.locator("#state")).to_have_text("Microphone off")


async def lose_session(cuecard, proxy, page):
    await disconnect(proxy, page)
    await end_session(cuecard)
    await page.clock.fast_forward(PAST_RESUME_TIMEOUT_MS)
    await reconnect(proxy, page)


async def sign_in(page, code):
    await page.get_by_label("Your code").fill(code)
    await page.keyboard.press("Enter")


@pytest.mark.parametrize("named_by", ["url", "token"])
async def test_a_sign_out_persists_in_a_new_session(cuecard, proxy, named_by):
    token = (await cuecard.http.post("/v1/tokens", json={"user": "ana"})).json()["token"]
    script = f"sessionStorage.token = '{token}'" if named_by == "token" else None
    async with open_quiz(proxy, "&user=ana" * (named_by == "url"), script=script) as page:
        await start_quiz(cuecard, page)
        await click_button(page, "Sign out")
        await expect(page.locator("#visitor")).to_be_hidden()
        await lose_session(cuecard, proxy, page)
        await start_quiz(cuecard, page)
        assert (await get_session(cuecard))["user"] is None


@pytest.mark.parametrize("is_noticed", [True, False])
async def test_a_sign_out_made_offline_persists(cuecard, proxy, is_noticed):
    async with open_quiz(proxy, "&user=ana") as page:
        await start_quiz(cuecard, page)
        if is_noticed:
            await disconnect(proxy, page)
        else:
            proxy.drop_data("upstream")
        await click_button(page, "Sign out")
        await expect(page.locator("#visitor")).to_be_hidden()
        await disconnect(proxy, page)
        await reconnect(proxy, page)
        await start_quiz(cuecard, page)
        assert (await get_session(cuecard))["user"] is None


async def test_a_lost_session_is_explained_and_a_code_resumes_the_lesson(cuecard, proxy):
    code = await add_user(cuecard, "ana", "Ana")
    async with open_quiz(proxy) as page:
        await click_button(page, "Use a code")
        await sign_in(page, code)
        await expect(page.locator("#visitor")).to_have_text("With Ana")
        await start_quiz(cuecard, page)
        await submit_message(page, "5")
        await expect(page.locator("#progress")).to_contain_text("1 right")
        await lose_session(cuecard, proxy, page)
        await expect(page.locator("#captions")).to_contain_text("2 plus 3")
        await expect(page.get_by_text("The connection was lost")).to_be_visible()
        await assert_accessible(page)
        await click_button(page, "Sign in again")
        await sign_in(page, code)
        await expect(page.locator("#progress")).to_contain_text("2 of 3")
        await expect(page.get_by_text("The connection was lost")).to_be_hidden()


async def test_a_user_from_the_url_can_sign_in_again_without_a_code(cuecard, proxy):
    async with open_quiz(proxy, "&user=ana") as page:
        await start_quiz(cuecard, page)
        await lose_session(cuecard, proxy, page)
        async with page.expect_event("load"):
            await click_button(page, "Sign in again")
        await submit_message(page, "Hello")
        await expect(page.locator("#visitor")).to_have_text("With ana")


@pytest.mark.parametrize("lost_direction", ["upstream", "downstream"])
async def test_an_answer_sent_into_a_dead_connection_counts_once(cuecard, proxy, lost_direction):
    async def get_last_message_text():
        return (await get_session(cuecard))["history"][-1]["text"]

    async with open_quiz(proxy) as page:
        await start_quiz(cuecard, page)
        # Stopped timers keep the page from noticing the dead connection.
        await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 1"))
        proxy.drop_data(lost_direction)
        await submit_message(page, "5")
        await expect(page.get_by_label("Message")).to_have_value("")
        if lost_direction == "downstream":
            await wait_until_equal(
                get_last_message_text, "Correct. Now for general sums. What is 4 plus 3?"
            )
        await page.clock.resume()
        await disconnect(proxy, page)
        await reconnect(proxy, page)
        await expect(page.locator("#captions p").last).to_contain_text("4 plus 3")
        await expect(page.locator("#captions .user")).to_have_text(["Hello", "5"])
        assert (await get_session(cuecard))["score"]["attempts"] == 1


async def test_a_code_sent_into_a_dead_connection_stays_in_its_field(cuecard, proxy):
    async with open_quiz(proxy) as page:
        await start_quiz(cuecard, page)
        await click_button(page, "Use a code")
        proxy.drop_data("upstream")
        await sign_in(page, "ABCDE-FGHJK")
        await disconnect(proxy, page)
        await reconnect(proxy, page)
        await expect(page.get_by_label("Your code")).to_have_value("ABCDE-FGHJK")


async def test_unanswered_pings_cause_a_reconnect_and_a_blocked_page_does_not(cuecard, proxy):
    async with open_quiz(proxy, answers_pings=False) as page:
        await start_quiz(cuecard, page)
        await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 1"))
        await submit_message(page, "5")
        await expect(page.locator("#progress")).to_contain_text("1 right")
        proxy.drop_data("downstream")
        # Each overdue timer fires once, as it does after the main thread was blocked.
        await page.clock.fast_forward(10_000)
        assert await page.locator("#state").inner_text() != "Reconnecting"
        async with asyncio.timeout(60):  # Events that were already in transit reset the count.
            while await page.locator("#state").inner_text() != "Reconnecting":
                await page.clock.run_for(500)
