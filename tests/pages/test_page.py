"""The conversation page: lessons, reconnection, kiosk mode and its content security policy."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import NETWORK_ERRORS, assert_accessible, open_page, submit_message
from tests.support.proxy import open_proxy


async def test_a_lesson_resumes_at_its_question_after_the_connection_breaks(cuecard):
    async with (
        open_proxy(cuecard.url) as proxy,
        open_page(f"{proxy.url}/?scenario=math-tutor", expected_errors=NETWORK_ERRORS) as page,
    ):
        await page.get_by_role("button", name="Start talking").focus()
        await page.keyboard.press("Enter")
        await expect(page.locator("#captions")).to_contain_text(re.compile(r"plus \d+\?"))
        await expect(page.locator("#state")).to_have_text("Listening")
        await expect(page.locator("#progress")).to_contain_text("1 of 3")
        question = await page.locator("#captions p").last.inner_text()
        proxy.disconnect()
        await expect(page.locator("#state")).to_have_text("Reconnecting")
        proxy.reconnect()
        await expect(page.locator("#state")).to_have_text("Listening")
        await submit_message(page, str(sum(map(int, re.findall(r"\d+", question)))))
        await expect(page.locator("#progress")).to_contain_text("1 right")
        await expect(page.locator("#captions p").first).to_have_text(question)
        assert len((await cuecard.http.get("/v1/sessions")).json()) == 1
        await assert_accessible(page)


async def test_an_ended_session_is_replaced_and_its_captions_are_cleared(cuecard):
    async with (
        open_proxy(cuecard.url) as proxy,
        open_page(proxy.url, expected_errors=NETWORK_ERRORS) as page,
    ):
        await submit_message(page, "Secret")
        await expect(page.locator("#captions p")).to_have_count(2)
        proxy.disconnect()
        (session,) = (await cuecard.http.get("/v1/sessions")).json()
        await cuecard.http.delete(f"/v1/sessions/{session['session']}")
        await expect(page.locator("#state")).to_have_text("Reconnecting")
        await submit_message(page, "Another secret")
        await expect(page.get_by_role("alert")).to_contain_text("connection is lost")
        proxy.reconnect()
        await expect(page.locator("#captions p")).to_have_count(0)
        await submit_message(page, "Hi")
        await expect(page.locator("#captions p")).to_have_text(["Hi", "know Hi"])
        (session,) = (await cuecard.http.get("/v1/sessions")).json()
        await cuecard.http.delete(f"/v1/sessions/{session['session']}")
        await expect(page.locator("#captions p")).to_have_count(0)


async def test_a_kiosk_waits_for_a_server_that_is_not_ready(cuecard):
    async with open_page(f"{cuecard.url}/?kiosk", expected_errors="503") as page:
        await page.route("**/v1/me", lambda route: route.fulfill(status=503, json={}), times=1)
        await page.reload()
        await expect(page.get_by_role("button", name="Touch to start")).to_be_visible()


@pytest.mark.parametrize(
    ("script", "expected_text"),
    [
        ("delete Navigator.prototype.mediaDevices", "only to pages on HTTPS"),
        (
            "navigator.mediaDevices.getUserMedia = () =>"
            "Promise.reject(new DOMException('', 'NotAllowedError'))",
            "microphone is blocked",
        ),
    ],
)
async def test_an_unavailable_microphone_is_explained(cuecard, script, expected_text):
    phone_options = {"viewport": {"width": 360, "height": 640}, "color_scheme": "dark"}
    async with open_page(cuecard.url, script=script, **phone_options) as page:
        await page.get_by_role("button", name="Start talking").click()
        await expect(page.get_by_role("alert")).to_contain_text(expected_text)
        await expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
        await assert_accessible(page)


async def test_a_kiosk_starts_with_one_touch_and_shows_only_the_latest_caption(cuecard):
    async with open_page(f"{cuecard.url}/?kiosk&scenario=storytelling") as page:
        await page.get_by_role("button", name="Touch to start").click()
        await expect(page.locator("#captions p")).to_contain_text("make up a story")
        await expect(page.get_by_label("Scenario")).to_be_hidden()
        assert await page.evaluate("Boolean(document.fullscreenElement)")
        await assert_accessible(page)


async def test_the_content_security_policy_blocks_an_inline_script(cuecard):
    inject_script = (
        "document.body.append(Object.assign(document.createElement('script'), {text: 'ran=1'}))"
    )
    async with open_page(cuecard.url, expected_errors="Content Security Policy") as page:
        await page.evaluate(inject_script)
        assert await page.evaluate("typeof ran") == "undefined"
