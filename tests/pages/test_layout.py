"""Nothing overlaps or leaves the screen, from a small phone to a large kiosk."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import (
    BLOCK_MICROPHONE,
    NETWORK_ERRORS,
    click_button,
    open_page,
    submit_message,
)
from tests.support.proxy import open_proxy
from tests.support.robots import stub_planner, write_home_world
from tests.support.visits import add_user, change_scenario, write_quiz

VIEWPORTS = [(360, 640), (390, 844), (844, 390), (1080, 1920), (1280, 720)]
# Only the face and the orb may lie behind other elements.
LIST_LAYOUT_ERRORS = """() => {
  const selector = `button, input, select, a, h1, video, svg, .pill, .message, .tag, #captions,
    #robot-key, #robot-task`;
  const elements = [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const getName = (element) => element.id || element.textContent.trim() || element.tagName;
  // Scrolling would move the panel's content behind its neighbours, where it is clipped.
  document.getElementById("panel").scrollTop = 0;
  const errors = [];
  for (const [index, first] of elements.entries()) {
    const box = first.getBoundingClientRect();
    if (box.left < 0 || box.right > innerWidth + 1) errors.push(`${getName(first)} is off screen`);
    for (const second of elements.slice(index + 1).filter((other) => !first.contains(other))) {
      const other = second.getBoundingClientRect();
      const width = Math.min(box.right, other.right) - Math.max(box.left, other.left);
      const height = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
      if (width > 1 && height > 1) errors.push(`${getName(first)} overlaps ${getName(second)}`);
    }
  }
  return errors;
}"""


async def list_layout_errors(page):
    errors = []
    for width, height in VIEWPORTS:
        await page.set_viewport_size({"width": width, "height": height})
        errors += [f"{width}: {error}" for error in await page.evaluate(LIST_LAYOUT_ERRORS)]
    return errors


@pytest.mark.parametrize("mode", ["normal", "kiosk"])
async def test_nothing_overlaps(start_cuecard, tmp_path, monkeypatch, mode):
    stub_planner(monkeypatch)
    cuecard = await start_cuecard(
        worlds_dir=write_home_world(tmp_path, speed=1), scenarios_dir=write_quiz(tmp_path)
    )
    await add_user(cuecard, "ana", "Anastasia Montgomery")
    query = "scenario=quiz&robot=home&user=ana&camera" + "&kiosk" * (mode == "kiosk")
    async with (
        open_proxy(cuecard.url) as proxy,
        open_page(
            f"{proxy.url}/?{query}", script=BLOCK_MICROPHONE, expected_errors=NETWORK_ERRORS
        ) as page,
    ):
        await expect(page.locator("#state")).to_have_text("Ready when you are")
        assert await list_layout_errors(page) == []

        for name in ["Touch to start"] if mode == "kiosk" else ["Camera", "Start talking"]:
            await click_button(page, name)
        await expect(page.locator("#preview")).to_be_visible()
        await expect(page.get_by_role("alert")).to_contain_text("microphone is blocked")
        await expect(page.locator("#progress")).to_be_visible()
        await page.evaluate("document.fullscreenElement && document.exitFullscreen()")
        assert await list_layout_errors(page) == []

        await change_scenario(cuecard, "robot-helper")
        await submit_message(page, "Clean the kitchen but stay off the rug.")
        await expect(page.locator("#robot svg .route")).to_have_attribute("d", re.compile("L"))
        await click_button(page, "Stop")
        await expect(page.locator("#robot-stopped")).to_be_visible()
        await change_scenario(cuecard, "quiz")
        await expect(page.locator("#progress")).to_be_visible()
        proxy.disconnect()
        await expect(page.locator("#state")).to_have_text("Reconnecting")
        assert await list_layout_errors(page) == []

        await page.set_viewport_size({"width": 360, "height": 640})
        await page.evaluate("scrollTo(0, 0)")
        await expect(page.locator("#robot-stop")).to_be_in_viewport(ratio=1)
        await expect(page.locator("#status")).to_be_in_viewport(ratio=1)
