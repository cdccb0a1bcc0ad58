"""The operator's console in Chromium."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import assert_accessible, open_page, submit_message
from tests.support.client import connect
from tests.support.models import generate_silence

MARKUP = "<img src=x onerror=alert(1)>"
SHOP = f"name: shop\n# Mine\ngreeting: Welcome to {MARKUP}\ninstructions: Sell.\n"


async def test_a_live_session_is_shown_in_detail_and_switched(cuecard, speech):
    await cuecard.http.put("/v1/users/ana", json={"name": MARKUP})
    cuecard.stt.transcript = f"{MARKUP}."
    async with (
        connect(cuecard.url, user="ana") as client,
        open_page(f"{cuecard.url}/console/") as page,
    ):
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_reply()
        await expect(page.locator(".exchange .user")).to_have_text(f"{MARKUP}.")
        await expect(page.locator(".layer b")).to_have_text(
            ["agent", "person", "scenario", "history"]
        )
        await expect(page.locator(".layer.person")).to_contain_text(MARKUP)
        await expect(page.locator(".waterfall")).to_contain_text(re.compile("transcription.*deliv"))
        assert await page.locator("main img").count() == 0
        await page.get_by_label("Scenario").select_option("math-tutor")
        await page.get_by_role("button", name="Switch").click()
        assert "some sums" in await client.wait_for_reply()
        await expect(page.locator("dd", has_text="adding")).to_be_visible()
        await expect(page.locator(".variables")).to_contain_text("largest")
        await assert_accessible(page)


async def test_a_session_is_ended_and_no_other_is_selected(cuecard):
    async with (
        connect(cuecard.url) as client,
        connect(cuecard.url),
        # A request for the session may be in flight when it ends.
        open_page(f"{cuecard.url}/console/", expected_errors="Failed to load") as page,
    ):
        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="End session").click()
        assert (await client.wait_for_event("error"))["error"]["code"] == "session_ended"
        await expect(page.get_by_text("That session has ended")).to_be_visible()


async def test_a_scenario_is_edited_with_inline_errors_previewed_and_saved(cuecard):
    async with open_page(f"{cuecard.url}/console/#scenarios") as page:
        editor = page.get_by_label("Scenario in YAML")
        await page.get_by_role("button", name="math-tutor").click()
        await expect(editor).to_have_value(re.compile("# Right answers needed"))
        await editor.fill(SHOP.replace("greeting", "greting"))
        await expect(page.locator(".faulty")).to_contain_text("greting: Welcome")
        await expect(page.locator(".fault")).to_contain_text("greeting")
        await assert_accessible(page)
        await page.get_by_role("button", name="Save").click()
        await editor.fill(SHOP)
        await page.get_by_role("button", name="Try it").click()
        await expect(page.get_by_role("log")).to_have_text(f"Welcome to {MARKUP}")
        await submit_message(page, "Hi")
        await expect(page.get_by_role("log")).to_contain_text("Sell Hi")
        assert (await cuecard.http.get("/v1/scenarios/shop")).status_code == 404
        await page.get_by_role("button", name="Save").click()
        await expect(page.get_by_role("status")).to_contain_text("version 1")
        assert await page.locator("main img").count() == 0
        assert (await cuecard.http.get("/v1/scenarios/shop/source")).json()["text"] == SHOP
        await cuecard.http.put("/v1/scenarios/shop", content=f"{SHOP}# Theirs")
        async with page.expect_event("dialog") as dialog_event:
            await page.get_by_role("button", name="Save").click()
        assert "changed since" in (await dialog_event.value).message
        await (await dialog_event.value).dismiss()


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_the_people_kiosks_and_health_sections_work_with_a_token(start_cuecard, scheme):
    cuecard = await start_cuecard(token="the-operators-own-token")
    async with connect(cuecard.url, "math-tutor", "the-operators-own-token", user="bo") as client:
        await client.wait_for_reply()
    url = f"{cuecard.url}/console/#people"
    async with open_page(url, expected_errors="401|404", color_scheme=scheme) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_label("Token").fill("the-operators-own-token")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("cell", name="math-tutor")).to_be_visible()
        await page.get_by_text("Add a person").click()
        await page.get_by_label("Id", exact=True).fill("ana")
        await page.get_by_label("Name").fill(MARKUP)
        await page.get_by_role("button", name="Add", exact=True).click()
        await expect(page.get_by_label("Called")).to_have_value(MARKUP)
        await page.get_by_label("Never say").fill("spider\n\nsnake")
        await page.get_by_role("link", name="Health").click()
        await page.get_by_role("link", name="People").click()
        await page.get_by_role("button", name="Save profile").click()
        await expect(page.get_by_text("Saved.")).to_be_visible()
        profile = (await cuecard.http.get("/v1/users/ana")).json()["profile"]
        assert profile["never_say"] == ["spider", "snake"]
        await assert_accessible(page)
        await page.get_by_role("button", name="Forget").click()
        await expect(page.locator(".choice")).to_have_text(["bo"])

        await page.get_by_role("link", name="Kiosks").click()
        await expect(page.get_by_text("No kiosk is paired.")).to_be_visible()
        await page.get_by_label("Name").fill("door")
        await page.get_by_role("button", name="Make a link").click()
        await expect(page.locator("output")).to_contain_text("/?kiosk#pair=")
        await assert_accessible(page)
        await page.get_by_role("button", name="Revoke").click()
        await expect(page.get_by_text("No kiosk is paired.")).to_be_visible()

        await page.get_by_role("link", name="Health").click()
        await expect(page.get_by_text("1 running")).to_have_count(6)
        await assert_accessible(page)
