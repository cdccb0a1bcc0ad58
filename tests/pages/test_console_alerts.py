"""Distress alerts and previews in the console, in Chromium."""

import re

from playwright.async_api import expect

from tests.support.browser import assert_accessible, open_page, submit_message
from tests.support.client import connect, wait_until

SECTIONS = ("Live", "Scenarios", "People", "Kiosks", "Alerts", "Health")
# A hidden tab whose timers are throttled, with notifications allowed and recorded.
HIDDEN_TAB = """
Object.defineProperty(document, "hidden", { value: true });
window.setTimeout = window.setInterval = () => 0;
window.notifications = [];
window.Notification = class {
  static permission = "granted";
  constructor(title, { body }) { notifications.push(body); }
};
"""


async def test_an_alert_shows_in_every_section_until_it_is_acknowledged(cuecard):
    async with (
        connect(cuecard.url, output="text"),
        connect(cuecard.url, user="ana", output="text") as client,
        open_page(f"{cuecard.url}/console/#kiosks") as page,
    ):
        await client.request_reply("My dad hits me")
        banner = page.get_by_role("alert").filter(has_text="ana may be in distress")
        await expect(banner).to_be_visible()
        for section in SECTIONS:
            await page.get_by_role("link", name=section).click()
            await expect(banner).to_be_visible()
        await page.get_by_role("link", name="Open session").click()
        await expect(page.locator("dd", has_text=client.session)).to_be_visible()
        await assert_accessible(page)
        await page.reload()
        await page.get_by_role("button", name="Acknowledge").click()
        await expect(banner).to_be_hidden()
        await page.get_by_role("link", name="Alerts").click()
        await expect(page.get_by_role("row", name=re.compile("ana.*by operator"))).to_be_visible()
        await assert_accessible(page)


async def test_every_section_fits_a_phone_beside_an_alert(cuecard):
    viewport = {"width": 360, "height": 740}
    async with (
        connect(cuecard.url, user="ana", output="text") as client,
        open_page(f"{cuecard.url}/console/", viewport=viewport) as page,
    ):
        await client.request_reply("My dad hits me")
        await expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()
        for section in SECTIONS:
            await page.get_by_role("link", name=section).click()
            await expect(page.locator("#signed-in h2").first).to_be_visible()
            assert await page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


async def test_a_hidden_tab_shows_an_alert_in_its_title_and_notifies(cuecard):
    async with (
        connect(cuecard.url, user="ana", output="text") as client,
        open_page(f"{cuecard.url}/console/#people", script=HIDDEN_TAB) as page,
    ):
        await page.locator("#signed-in").wait_for(state="attached")
        await client.request_reply("My dad hits me")
        (body,) = await wait_until(lambda: page.evaluate("notifications"))
        assert "ana may be in distress" in body
        assert "1 alert" in await page.title()


async def test_a_preview_is_marked_and_raises_no_alert(cuecard):
    async with open_page(f"{cuecard.url}/console/#scenarios") as page:
        await expect(page.get_by_label("Scenario in YAML")).to_have_value(re.compile("name:"))
        await page.get_by_role("button", name="Try it").click()
        await submit_message(page, "My dad hits me")
        await expect(page.get_by_role("log")).to_contain_text("glad you told me")
        assert (await cuecard.http.get("/v1/alerts")).json() == []
        await expect(page.get_by_text("A preview raises none")).to_be_visible()
        change = {"session": "*", "scenario": "math-tutor"}
        assert (await cuecard.http.post("/v1/scenario-changes", json=change)).json()[
            "sessions"
        ] == []
        await page.get_by_role("link", name="Live").click()
        await expect(page.locator(".choice b")).to_have_text(re.compile("^Preview"))
