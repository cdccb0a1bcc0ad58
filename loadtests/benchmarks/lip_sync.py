"""Measures how closely the avatar's mouth follows the audio that Chromium plays.

It records the mouth opening of each frame on the real page, and compares that with the samples that
the page schedules for playback. The same Piper voice runs with phoneme timings, and without them as
a hosted voice would.
"""

import asyncio
import json
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from playwright.async_api import Page, async_playwright

from cuecard.media.pcm import REALTIME_SAMPLE_RATE
from cuecard.observability.logging import configure_logging
from cuecard.runtime.context import open_runtime
from cuecard.runtime.http_server import HealthEndpoints, get_listener_url, open_listener, serve_http
from cuecard.runtime.runner import start_services
from cuecard.settings import Settings
from cuecard_gateway.model_factory import load_voice
from cuecard_gateway.tts.protocol import TTS, SynthesizedAudio
from testkit.fakes.models import FakeModelConfig, create_service, serve_gateway
from testkit.harness.cluster import SERVICE_NAMES

LINES = (
    "Maybe Bobby bought a purple map from the museum.",
    "A happy puppy may jump above a bumpy hammock.",
    "Remember to open the big blue box before Monday.",
    "How are you today and what would you like to talk about?",
    "My brother makes apple pie and I am happy about it.",
)
MAX_CLOSED_MOUTH_OPENING = 0.1
HALF_FRAME_SECONDS = 0.02
INTERRUPTION_COUNT = 5
# Records each frame's mouth opening on the audio clock, and each buffer's scheduled start time.
INSTRUMENTATION_SCRIPT = """
window.recorded = { mouths: [], sounds: [], stops: [] };
const { start, stop } = AudioBufferSourceNode.prototype;
let context;
const getPlaybackTime = () => {
  const { contextTime, performanceTime } = context.getOutputTimestamp();
  return contextTime + (performance.now() - performanceTime) / 1000;
};
AudioBufferSourceNode.prototype.start = function (when) {
  context = this.context;
  recorded.sounds.push([when, this.buffer.getChannelData(0)]);
  start.call(this, when);
};
AudioBufferSourceNode.prototype.stop = function () {
  recorded.stops.push(getPlaybackTime());
  stop.call(this);
};
const { send } = WebSocket.prototype;
WebSocket.prototype.send = function (data) {
  window.socket = this;
  send.call(this, data);
};
const recordMouth = ([{ target }]) =>
  context && recorded.mouths.push([getPlaybackTime(), +target.dataset.mouth]);
const observerOptions = { subtree: true, attributeFilter: ["data-mouth"] };
new MutationObserver(recordMouth).observe(document, observerOptions);
// Playwright decodes a large array slowly enough to stall a server in the same process for seconds.
window.drainRecording = () => JSON.stringify({
  mouths: recorded.mouths.splice(0),
  stops: recorded.stops.splice(0),
  sounds: recorded.sounds.splice(0).map(([when, samples]) => [when, [...samples]]),
});
"""
FloatArray = NDArray[np.float64]


class RecordingTTS:
    """Records the audio and phoneme timings of each clause, and can withhold the timings."""

    language = "en"

    def __init__(self, tts: TTS, *, includes_phonemes: bool) -> None:
        self._tts, self._includes_phonemes = tts, includes_phonemes
        self.audio_by_clause: dict[str, SynthesizedAudio] = {}

    async def synthesize(self, clause: str, language: str | None = None) -> SynthesizedAudio:
        audio = self.audio_by_clause[clause.strip()] = await self._tts.synthesize(clause, language)
        return audio if self._includes_phonemes else SynthesizedAudio(audio.pcm)


async def play_greeting(
    page: Page, url: str, line: str, cut_after: float | None = None
) -> dict[str, Any]:
    """Play `line` as the greeting of a new scenario, and return the page's recording."""
    change = {"session": "*", "scenario": {"name": "a", "instructions": "Hi.", "greeting": line}}
    await page.evaluate("drainRecording()")
    await page.request.post(f"{url}/v1/scenario-changes", data=change)
    await page.wait_for_selector("body[data-state=speaking]", state="attached")
    if cut_after:
        await asyncio.sleep(cut_after)
        await page.evaluate("socket.send(JSON.stringify({ type: 'response.cancel' }))")
    else:
        await page.wait_for_selector("body[data-state=listening]", state="attached")
    await asyncio.sleep(0.4)
    recording: dict[str, Any] = json.loads(await page.evaluate("drainRecording()"))
    return recording


async def start_conversation(page: Page) -> None:
    await page.wait_for_selector("#avatar[data-mouth]")
    await page.get_by_label("Message").fill("Hi")
    await page.keyboard.press("Enter")
    await page.wait_for_selector("#captions .assistant")
    await page.wait_for_selector("body[data-state=listening]", state="attached")


def get_displayed_frames(recording: dict[str, Any]) -> tuple[FloatArray, FloatArray]:
    """Return display times and mouth openings. A frame appears when the next one starts."""
    times, mouth_openings = np.array(recording["mouths"]).T
    return times[1:], mouth_openings[:-1]


def measure_lag_ms(recording: dict[str, Any]) -> int:
    """Return the lag that best correlates mouth opening with loudness from 0.5 to 3 kHz."""
    first_start = recording["sounds"][0][0]
    audio = np.zeros(round((recording["sounds"][-1][0] - first_start + 1) * REALTIME_SAMPLE_RATE))
    for start_time, samples in recording["sounds"]:
        start = round((start_time - first_start) * REALTIME_SAMPLE_RATE)
        audio[start : start + len(samples)] = samples
    frequencies = np.fft.rfftfreq(len(audio), 1 / REALTIME_SAMPLE_RATE)
    band = np.fft.irfft(
        np.fft.rfft(audio) * ((frequencies > 500) & (frequencies < 3000)), len(audio)
    )
    loudness = np.convolve(band**2, np.ones(480), "same") ** 0.25
    sample_times = first_start + np.arange(len(audio)) / REALTIME_SAMPLE_RATE
    (times, mouth_openings) = get_displayed_frames(recording)
    lags = range(-150, 151, 2)
    correlations = [
        np.corrcoef(mouth_openings, np.interp(times - lag / 1000, sample_times, loudness))[0, 1]
        for lag in lags
    ]
    return lags[int(np.argmax(correlations))]


def detect_lip_closures(
    recording: dict[str, Any], audio: SynthesizedAudio, tolerance_seconds: float
) -> list[bool]:
    """Return for each p, b and m whether the lips were closed in a nearby frame."""
    lengths = [len(samples) for _, samples in recording["sounds"]]
    positions = np.cumsum([0, *lengths[:-1]]) / REALTIME_SAMPLE_RATE
    playback_offsets = np.array([start_time for start_time, _ in recording["sounds"]]) - positions
    (times, mouth_openings), closures = get_displayed_frames(recording), []
    for (symbol, start_ms), (_, end_ms) in pairwise(audio.phonemes):
        if symbol in "pbm":
            playback_offset = playback_offsets[
                max(0, np.searchsorted(positions, start_ms / 1000) - 1)
            ]
            start = start_ms / 1000 + playback_offset - tolerance_seconds
            end = end_ms / 1000 + playback_offset + tolerance_seconds
            closures.append(
                bool(
                    (
                        mouth_openings[(times >= start) & (times <= end)] < MAX_CLOSED_MOUTH_OPENING
                    ).any()
                )
            )
    return closures


def measure_time_to_rest_ms(recording: dict[str, Any]) -> int:
    (times, mouth_openings), stopped_at = get_displayed_frames(recording), recording["stops"][0]
    return round(1000 * float(times[(times > stopped_at) & (mouth_openings == 0)][0] - stopped_at))


@asynccontextmanager
async def serve_stack(tts: TTS) -> AsyncIterator[str]:
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(data_dir=directory, face_model=str(directory))
        services = {name: create_service(name, FakeModelConfig()) for name in SERVICE_NAMES}
        services["gateway"] = lambda runtime: serve_gateway(FakeModelConfig(), tts, runtime)
        listener = stack.enter_context(open_listener("127.0.0.1", 0))
        health_endpoints = HealthEndpoints()
        runtime = await stack.enter_async_context(open_runtime(settings))
        await stack.enter_async_context(serve_http(health_endpoints, listener))
        await stack.enter_async_context(
            start_services(list(services.values()), runtime, health_endpoints)
        )
        yield get_listener_url(listener)


async def measure_lip_sync(*, includes_phonemes: bool) -> dict[str, object]:
    tts = RecordingTTS(load_voice(Settings()), includes_phonemes=includes_phonemes)
    async with serve_stack(tts) as url, async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = await browser.new_page(viewport={"width": 390, "height": 760})
        await page.add_init_script(INSTRUMENTATION_SCRIPT)
        await page.goto(url)
        await start_conversation(page)
        recordings = [await play_greeting(page, url, line) for line in LINES]
        interrupted_recordings = [
            await play_greeting(page, url, LINES[3], 0.6 + index / 4)
            for index in range(INTERRUPTION_COUNT)
        ]
        await browser.close()
    closures = [
        is_closed
        for line, recording in zip(LINES, recordings, strict=True)
        for is_closed in detect_lip_closures(
            recording, tts.audio_by_clause[line], HALF_FRAME_SECONDS
        )
    ]
    return {
        "from": "phonemes" if includes_phonemes else "audio",
        "frame_ms": round(
            1000 * float(np.median(np.diff(get_displayed_frames(recordings[-1])[0])))
        ),
        "lag_ms": [measure_lag_ms(recording) for recording in recordings],
        "closed": f"{sum(closures)} of {len(closures)}",
        "rest_ms": [measure_time_to_rest_ms(recording) for recording in interrupted_recordings],
    }


if __name__ == "__main__":
    configure_logging(Settings(log_level="error"))
    for includes_phonemes in (True, False):
        print(
            json.dumps(asyncio.run(measure_lip_sync(includes_phonemes=includes_phonemes))),
            flush=True,
        )
