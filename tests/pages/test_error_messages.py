"""The messages that a visitor sees when a device or a request fails."""

import pytest
from playwright.async_api import expect

from cuecard_cli.devices.wav import write_recording
from tests.support.browser import BLOCK_MICROPHONE, click_button, open_page, submit_message
from tests.support.models import generate_silence
from tests.support.visits import change_scenario

# Chromium has no `interrupted` state to trigger, so a suspended context reports that instead.
TRACK_DEVICES = """{
  Object.assign(window, { contexts: [], tracks: {}, canResume: true });
  window.AudioContext = class extends AudioContext {
    constructor(options) {
      super(options);
      contexts.push(this);
    }
    get state() {
      return super.state === "suspended" ? "interrupted" : super.state;
    }
    async resume() {
      if (canResume) await super.resume();
    }
  };
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await open(constraints);
    for (const track of stream.getTracks()) tracks[track.kind] = track;
    return stream;
  };
}"""
INTERRUPT_AUDIO = "Promise.all(contexts.map((context) => context.suspend()))"
IS_AUDIO_RUNNING = "() => contexts.every(({ state }) => state === 'running')"
END_TRACK = "kind => { tracks[kind].stop(); tracks[kind].dispatchEvent(new Event('ended')); }"


@pytest.fixture
def silent_microphone(tmp_path):
    write_recording(tmp_path / "silence.wav", generate_silence(1))
    return tmp_path / "silence.wav"


@pytest.fixture
async def talking_page(cuecard, enter_context, silent_microphone):
    page = await enter_context(open_page(cuecard.url, silent_microphone, TRACK_DEVICES))
    await click_button(page, "Start talking")
    await expect(page.locator("#microphone")).to_have_text("Mute")
    await page.wait_for_function(IS_AUDIO_RUNNING)
    return page


async def test_a_blocked_microphone_stays_reported_and_a_kiosk_offers_typing(cuecard):
    async with open_page(f"{cuecard.url}/?kiosk", script=BLOCK_MICROPHONE) as page:
        await click_button(page, "Touch to start")
        await expect(page.get_by_role("alert")).to_contain_text("microphone is blocked")
        await submit_message(page, "Hi")
        await expect(page.locator("#captions .assistant")).to_have_text("know Hi")
        await expect(page.locator("#state")).to_have_text("Microphone off")
        await click_button(page, "Start again")
        await expect(page.get_by_role("alert")).to_contain_text("microphone is blocked")
        await page.evaluate("isBlocked = false")
        await click_button(page, "Try again")
        await expect(page.get_by_role("alert")).to_have_count(0)
        await expect(page.get_by_label("Message")).to_be_hidden()


async def test_a_reply_does_not_erase_a_device_problem(cuecard):
    async with open_page(f"{cuecard.url}/?kiosk", script=BLOCK_MICROPHONE) as page:
        await click_button(page, "Touch to start")
        await expect(page.get_by_role("alert")).to_contain_text("microphone is blocked")
        await change_scenario(cuecard, "storytelling")
        await expect(page.locator("#captions")).to_contain_text("make up a story")
        await expect(page.locator("#captions")).to_have_attribute("aria-busy", "false")
        await expect(page.get_by_role("alert")).to_contain_text("microphone is blocked")


async def test_a_tap_on_hold_to_talk_gets_a_hint(cuecard, silent_microphone):
    async with open_page(f"{cuecard.url}/?push-to-talk", silent_microphone) as page:
        await page.get_by_role("button", name="Hold to talk").hover()
        await page.mouse.down()
        await expect(page.locator("#microphone")).to_have_text("Let go to send")
        await page.mouse.up()
        await expect(page.get_by_role("alert")).to_contain_text("Hold the button down")


async def test_a_message_of_spaces_is_not_sent(cuecard):
    async with open_page(cuecard.url) as page:
        await submit_message(page, "   ")
        await expect(page.get_by_label("Message")).to_have_value("")
        await expect(page.locator("#state")).to_have_text("Ready when you are")
        await expect(page.get_by_role("alert")).to_have_count(0)


async def test_an_invalid_url_is_explained_in_plain_words(cuecard):
    async with open_page(f"{cuecard.url}/?user=a.b") as page:
        await submit_message(page, "Hi")
        await expect(page.get_by_role("alert")).to_contain_text("address is not right")
        await expect(page.get_by_label("Message")).to_have_value("Hi")


async def test_a_kiosk_does_not_show_setup_advice_to_a_visitor(cuecard):
    async with open_page(f"{cuecard.url}/?kiosk&camera") as page:
        await click_button(page, "Touch to start")
        await expect(page.locator("#notice")).to_contain_text("sign in with a code")


async def test_full_screen_keeps_the_text_field(cuecard):
    async with open_page(cuecard.url) as page:
        await click_button(page, "Full screen")
        await page.wait_for_function("() => document.fullscreenElement")
        await page.evaluate("new Promise(requestAnimationFrame)")  # Until `fullscreenchange`.
        await expect(page.get_by_label("Message")).to_be_visible()


async def test_interrupted_audio_resumes_by_itself(talking_page):
    await talking_page.evaluate(INTERRUPT_AUDIO)
    await talking_page.wait_for_function(IS_AUDIO_RUNNING, timeout=30_000)


async def test_audio_that_needs_a_touch_to_resume_says_so(talking_page):
    await talking_page.evaluate(f"canResume = false, {INTERRUPT_AUDIO}")
    await expect(talking_page.get_by_text("is paused. Touch the screen")).to_have_count(2)
    await talking_page.evaluate("canResume = true")
    await talking_page.locator("#stage").click()
    await expect(talking_page.get_by_role("alert")).to_have_count(0)
    assert await talking_page.evaluate(IS_AUDIO_RUNNING)


async def test_an_unplugged_microphone_is_reported_and_reopens_when_plugged_in(talking_page):
    await talking_page.evaluate(END_TRACK, "audio")
    await expect(talking_page.get_by_role("alert")).to_contain_text("microphone was disconnected")
    await expect(talking_page.locator("#state")).to_have_text("Microphone off")
    await talking_page.evaluate("navigator.mediaDevices.dispatchEvent(new Event('devicechange'))")
    await expect(talking_page.locator("#state")).to_have_text("Listening")
    await expect(talking_page.get_by_role("alert")).to_have_count(0)


async def test_an_unplugged_camera_is_reported(talking_page):
    await click_button(talking_page, "Camera")
    await expect(talking_page.locator("#preview")).to_be_visible()
    await talking_page.evaluate(END_TRACK, "video")
    await expect(talking_page.get_by_role("alert")).to_contain_text("camera was disconnected")
    await expect(talking_page.locator("#preview")).to_be_hidden()
