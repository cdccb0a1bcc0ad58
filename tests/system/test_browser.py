"""The page in Chromium, served by `make run`, with a recording as its microphone."""

import asyncio
import html

import numpy as np
import pytest
from playwright.async_api import expect

from cuecard.media.pcm import encode_pcm16
from cuecard_cli.devices.wav import read_recording, write_recording
from testkit.datasets.word_error_rate import compute_word_error_rate
from tests.support.browser import open_page
from tests.support.client import WAIT_TIMEOUT_SECONDS
from tests.support.commands import run_server
from tests.support.models import (
    RECORDING,
    assert_relevant_answer,
    generate_silence,
    resample_for_whisper,
)
from tests.support.project import REPOSITORY_ROOT

# Records each state that the page shows, and each audio buffer that it plays.
RECORD_STATES_AND_AUDIO = """
window.states = [];
window.played = [];
const { start } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function (when) {
  window.played.push(...this.buffer.getChannelData(0));
  start.call(this, when);
};
new MutationObserver(() => window.states.push(document.getElementById("state").textContent))
  .observe(document, { subtree: true, attributeFilter: ["data-state"] });
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory, small_models):
    command = ["make", "-C", REPOSITORY_ROOT, "run", "PORT=0"]
    with run_server(tmp_path_factory.mktemp("browser"), command, **small_models) as url:
        yield url


async def test_a_recording_gets_a_relevant_spoken_answer_with_captions(
    url, data, whisper, tmp_path
):
    microphone = tmp_path / "microphone.wav"
    write_recording(
        microphone, generate_silence(1) + read_recording(data / RECORDING) + generate_silence(30)
    )
    async with open_page(url, microphone, RECORD_STATES_AND_AUDIO) as page:
        await page.get_by_role("button", name="Start talking").click()
        await page.wait_for_function("() => /Speaking.*Listening$/.test(window.states.join())")
        question = await page.locator("#captions .user").last.inner_text()
        answer = await page.locator("#captions .assistant").last.inner_text()
        played_samples = np.array(await page.evaluate("window.played"), np.float32)
        assert {"Listening", "Thinking", "Speaking"} <= set(await page.evaluate("window.states"))
    assert_relevant_answer(question, answer)
    transcript = await whisper.transcribe(resample_for_whisper(encode_pcm16(played_samples)))
    assert compute_word_error_rate([answer], [transcript.text]) < 0.35


async def test_with_push_to_talk_a_turn_lasts_as_long_as_the_button_is_held(
    cuecard, speech, tmp_path
):
    # Automatic turn detection would end the turn in this pause.
    pause = generate_silence(2.5)
    write_recording(tmp_path / "in.wav", speech + pause + speech + generate_silence(30))
    pause_transcribed, transcribe = asyncio.Event(), cuecard.stt.transcribe
    min_sample_count = len(resample_for_whisper(speech + pause))

    async def transcribe_and_detect_pause(samples, *arguments, **options):
        if len(samples) > min_sample_count:
            pause_transcribed.set()
        return await transcribe(samples, *arguments, **options)

    cuecard.stt.transcribe = transcribe_and_detect_pause
    async with open_page(f"{cuecard.url}/?push-to-talk", tmp_path / "in.wav") as page:
        await page.get_by_role("button", name="Hold to talk").hover()
        await page.mouse.down()
        await expect(page.locator("#microphone")).to_have_text("Let go to send")
        await page.mouse.move(1, 1)
        await asyncio.wait_for(pause_transcribed.wait(), WAIT_TIMEOUT_SECONDS)
        assert await page.locator("#captions p").count() == 0
        await page.mouse.up()
        await expect(page.locator("#captions p")).to_have_text(
            ["Hello there.", "know Hello there."]
        )


async def test_typed_markup_stays_text_and_the_picker_switches_live(cuecard):
    markup = "<img src=x onerror=alert(1)>"
    cuecard.llm.response = html.escape(markup)  # The gateway removes tags, and decodes entities.
    async with open_page(cuecard.url) as page:
        await page.get_by_label("Message").fill(markup)
        await page.keyboard.press("Enter")
        await expect(page.locator("#captions p")).to_have_text([markup, markup])
        await page.get_by_label("Scenario").select_option("storytelling")
        await expect(page.locator("#captions p").last).to_contain_text("make up a story")
        assert await page.locator("#captions img").count() == 0


async def test_the_page_asks_for_the_token_when_there_is_one(start_cuecard):
    cuecard = await start_cuecard(token="a token, with odd marks/=")
    async with open_page(cuecard.url, expected_errors="401") as page:
        await page.get_by_label("Token").fill("a token, with odd marks/=")
        await page.keyboard.press("Enter")
        await page.get_by_label("Message").fill("Hi")
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator("#captions .assistant")).to_have_text("know Hi")
