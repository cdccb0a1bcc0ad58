"""Measures false interruptions from echo and noise, and barge-in, with real STT and TTS models."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from random import Random

import numpy as np

from cuecard.concurrency.tasks import run_in_background
from cuecard.media.pcm import REALTIME_SAMPLE_RATE, Samples, decode_pcm16, encode_pcm16
from cuecard.settings import Settings
from cuecard_cli.client.connections import open_realtime
from cuecard_cli.devices.wav import read_recording
from cuecard_gateway.model_factory import load_voice
from loadtests.benchmarks.echo.client import EchoClient, ReplyPlayback
from loadtests.benchmarks.echo.recorded_echo import measure_echo_reduction_db
from loadtests.benchmarks.echo.room_simulator import SPEECH_RMS, RoomSimulator, scale_to_rms
from testkit.datasets.speech import (
    MISSING_DATA_MESSAGE,
    Clip,
    create_clip,
    get_data_directory,
    load_clips,
)
from testkit.harness.cluster import run_cluster

TRIAL_NAMES = ("echo", "interruptions", "barge_in", "backchannels", "objections", "kitchen")
# Piper would spell "mm-hmm" out.
SHORT_UTTERANCES = {
    "backchannels": ("Hmm.", "Uh-huh.", "Yeah.", "Okay."),
    "objections": ("Stop.", "No.", "Wait.", "Hold on."),
}
REPLIES_PER_ROOM = 10
MAX_PROMPT_CLIP_SECONDS = 3
WAIT_TIMEOUT_SECONDS = 15
NOISE_DURATION_SECONDS = 600


async def wait_until(
    predicate: Callable[[], object], timeout_seconds: float = WAIT_TIMEOUT_SECONDS
) -> bool:
    deadline = time.time() + timeout_seconds
    while not predicate() and time.time() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return bool(predicate())


class EchoTrials:
    """Runs the echo, interruption and noise trials, and accumulates their results."""

    def __init__(
        self, url: str, data_directory: Path, reference_speech: Samples, seed: int
    ) -> None:
        self._settings = Settings.model_validate({"url": url})
        self._seed, self._random = seed, Random(seed)
        self.clips = load_clips(data_directory)
        self.noises = [
            decode_pcm16(read_recording(path))
            for path in sorted(data_directory.glob("echo/noise/*"))
        ]
        self._reference_speech = reference_speech
        self.counts: Counter[str] = Counter()
        self.seconds: list[float] = []

    @asynccontextmanager
    async def _open_client(self, room_index: int | None) -> AsyncIterator[EchoClient]:
        simulator = (
            None
            if room_index is None
            else RoomSimulator(
                self._seed + room_index, REALTIME_SAMPLE_RATE, self._reference_speech, self.noises
            )
        )
        async with open_realtime(self._settings, model="lecture", events="cuecard") as realtime:
            client = EchoClient(realtime, simulator)
            async with run_in_background(client.stream_microphone(), client.receive_events()):
                await wait_until(lambda: client.replies and client.replies[-1].started_at)
                yield client

    async def _wait_for_reply(self, client: EchoClient) -> ReplyPlayback:
        """Return the first reply playing after the client's speech, prompting one if necessary."""

        def is_playing() -> bool:
            reply = client.replies[-1]
            return bool(reply.started_at and not reply.status and not reply.paused_at)

        await wait_until(lambda: not client.is_speaking)
        while not await wait_until(is_playing, 5):
            await self._prompt_reply(client)
        return client.replies[-1]

    async def _prompt_reply(self, client: EchoClient) -> None:
        short_clips = [
            clip
            for clip in self.clips
            if clip.voice_end_seconds - clip.voice_start_seconds < MAX_PROMPT_CLIP_SECONDS
        ]
        client.speak_clip(self._random.choice(short_clips))
        await wait_until(lambda: not client.is_speaking)

    async def run_echo_trial(self, room_index: int) -> None:
        """Play replies without interrupting. The echo canceler is unconverged for the first."""
        async with self._open_client(room_index) as client:
            for reply_index in range(REPLIES_PER_ROOM):
                if reply_index:
                    await self._prompt_reply(client)
                reply = await self._wait_for_reply(client)
                turn_count = len(client.transcripts)
                await wait_until(lambda: reply.status)  # noqa: B023
                await asyncio.sleep(1.5)  # The echo tail could still start a turn.
                self.counts["replies"] += 1
                if reply.status != "completed" or client.transcripts[turn_count:]:
                    self.counts["self_interrupted"] += 1
                    transcripts = client.transcripts[max(0, turn_count - 1) :]
                    print(room_index, reply_index, reply.status, transcripts, file=sys.stderr)
                self.counts["needless_pauses"] += reply.paused_at is not None

    async def run_interruption_trial(self, room_index: int | None, clips: list[Clip]) -> None:
        async with self._open_client(room_index) as client:
            for clip in clips:
                reply = await self._wait_for_reply(client)
                await asyncio.sleep(self._random.uniform(0.3, 2.5))
                spoke_at, reply.paused_at = client.speak_clip(clip), None
                await wait_until(lambda: reply.status)  # noqa: B023
                self.counts["tries"] += 1
                self.counts["cancelled"] += reply.status == "cancelled"
                self.seconds.append(reply.paused_at - spoke_at if reply.paused_at else 99)
                print(
                    room_index,
                    clip.path.name,
                    reply.status,
                    f"{self.seconds[-1]:.2f}",
                    file=sys.stderr,
                )

    async def run_noise_trial(self) -> None:
        """Repeat kitchen noise at levels from 20 dB below speech to 10 dB above it."""
        noise = self.noises[0]
        gains = np.geomspace(
            0.1, 3.2, -(-NOISE_DURATION_SECONDS * REALTIME_SAMPLE_RATE // len(noise))
        )
        pcm = b"".join(
            encode_pcm16(scale_to_rms(noise, REALTIME_SAMPLE_RATE, SPEECH_RMS * gain))
            for gain in gains
        )
        async with open_realtime(self._settings, model="lecture", output="text") as realtime:
            client = EchoClient(realtime, None)
            async with run_in_background(client.receive_events()):
                for start in range(0, len(pcm), REALTIME_SAMPLE_RATE // 5):
                    await realtime.send_audio(pcm[start : start + REALTIME_SAMPLE_RATE // 5])
                    await asyncio.sleep(0.025)
                await asyncio.sleep(3)
        self.counts.update(
            seconds=len(pcm) // REALTIME_SAMPLE_RATE // 2, turns=len(client.transcripts)
        )


async def run_trial(
    trials: EchoTrials, name: str, room_count: int, concurrency: int
) -> dict[str, object]:
    clips, semaphore = trials.clips, asyncio.Semaphore(2 if name == "barge_in" else concurrency)
    if name == "echo":
        jobs = [trials.run_echo_trial(room_index) for room_index in range(room_count)]
    elif name == "interruptions":
        jobs = [
            trials.run_interruption_trial(room_index, (clips * 2)[room_index::room_count])
            for room_index in range(room_count)
        ]
    elif name == "barge_in":
        jobs = [trials.run_interruption_trial(None, clips[half::2]) for half in range(2)]
    elif name in SHORT_UTTERANCES:
        tts = load_voice(Settings(tts_voice="en_US-john-medium"))
        short_clips = [
            create_clip(
                Path(text), text, bytes(REALTIME_SAMPLE_RATE) + (await tts.synthesize(text)).pcm
            )
            for text in SHORT_UTTERANCES[name]
        ]
        jobs = [
            trials.run_interruption_trial(room_index, short_clips)
            for room_index in (None, 0, 1, 2, 3)
        ]
    else:
        jobs = [trials.run_noise_trial()]

    async def run_job(job_index: int) -> None:
        async with semaphore:
            await jobs[job_index]

    trials.counts, trials.seconds = Counter(), []
    await asyncio.gather(*map(run_job, range(len(jobs))))
    percentiles = (
        np.percentile(trials.seconds, [50, 90]).round(3).tolist() if trials.seconds else None
    )
    return {"trial": name, **trials.counts, "to_silence_p50_p90": percentiles}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRIAL_NAMES, action="append")
    parser.add_argument("--rooms", type=int, default=20)
    parser.add_argument("--concurrency", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    print(json.dumps({"decibels_removed": measure_echo_reduction_db(data_directory)}))
    unused_model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    settings = {"scenarios_dir": Path(__file__).parent / "scenarios", "llm_model": unused_model}
    reference_speech = decode_pcm16(
        asyncio.run(load_voice(Settings()).synthesize("This sets the level of the echo.")).pcm
    )
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), settings) as cluster,
    ):
        trials = EchoTrials(cluster.url, data_directory, reference_speech, options.seed)
        for name in options.only or TRIAL_NAMES:
            report = asyncio.run(run_trial(trials, name, options.rooms, options.concurrency))
            print(json.dumps(report), flush=True)


main()
