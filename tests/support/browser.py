"""Drives pages in headless Chromium. A page that logs an error fails its test."""

import re
import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.project import REPOSITORY_ROOT

expect.set_options(timeout=30_000)

# The headless shell needs a third of the CPU time, because it renders no browser interface.
BROWSER_PROGRAMS = ("chromium-headless-shell", "chromium", "google-chrome")
NETWORK_ERRORS = "Failed to load|WebSocket connection to"
BLOCK_MICROPHONE = """{
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.isBlocked = true;
  navigator.mediaDevices.getUserMedia = (constraints) =>
    isBlocked && constraints.audio
      ? Promise.reject(new DOMException("", "NotAllowedError"))
      : open(constraints);
}"""
ANSWER_PINGS = """{
  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (data) {
    if (!data.includes('"cuecard.ping"')) return send.call(this, data);
    this.dispatchEvent(new MessageEvent("message", { data: '{"type": "cuecard.pong"}' }));
  };
}"""


@asynccontextmanager
async def open_page(
    url,
    microphone=None,
    script=None,
    expected_errors=None,
    camera=None,
    webgl=False,
    clock=False,
    answers_pings=True,
    **options,
):
    """Open `url` in a new browser, and fail on any error that `expected_errors` does not match.

    `webgl` is off by default, because software rendering is slow. With `clock`, time runs as
    usual, and `page.clock` can also skip ahead. With `answers_pings`, the page gets each pong
    locally, so that it does not reconnect when a loaded machine stalls the server for 2 s.
    """
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    if microphone:
        flags.append(f"--use-file-for-fake-audio-capture={microphone}%noloop")
    if camera:
        flags.append(f"--use-file-for-fake-video-capture={camera}")
    flags.append("--enable-unsafe-swiftshader" if webgl else "--disable-3d-apis")
    executable = next(filter(None, map(shutil.which, BROWSER_PROGRAMS)), None)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=flags)
        page, errors = await browser.new_page(**options), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        if answers_pings:
            await page.add_init_script(ANSWER_PINGS)
        if script:
            await page.add_init_script(script)
        if clock:
            await page.clock.install()
        await page.goto(url)
        yield page
        await browser.close()
    unexpected = [
        error for error in errors if not expected_errors or not re.search(expected_errors, error)
    ]
    assert not unexpected, unexpected


async def assert_accessible(page):
    await page.evaluate((REPOSITORY_ROOT / "node_modules/axe-core/axe.min.js").read_text())
    violations = (await page.evaluate("axe.run()"))["violations"]
    serious_violations = [
        violation for violation in violations if violation["impact"] in ("serious", "critical")
    ]
    assert [
        (violation["id"], violation["nodes"][0]["html"]) for violation in serious_violations
    ] == []


async def submit_message(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def click_button(page, name):
    await page.get_by_role("button", name=name, exact=True).click()
