"""Runs many clients that stream the same recordings in real time, with minimal CPU use.

The clients share CPU cores with the system under test, so all frames are encoded in advance.
"""

import asyncio
import base64
import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from websockets.asyncio.client import connect

from cuecard.concurrency.tasks import run_in_background
from cuecard.media.pcm import REALTIME_SAMPLE_RATE, decode_pcm16, encode_pcm16
from cuecard_cli.devices.wav import FRAME_BYTES, FRAME_SECONDS, read_recording
from testkit.clients.filler_detector import FillerDetector
from testkit.datasets.speech import Clip

# A multiple of both the frame duration and the VAD window, so that runs are reproducible.
BLOCK_SECONDS = 0.16
NOISE_RMS = 0.002


@dataclass(frozen=True)
class AudioScript:
    """Pre-encoded audio events, and the offset in seconds at which each utterance ends."""

    frames: list[bytes]
    voice_end_offsets: list[float]


def build_audio_script(
    clips: Sequence[Clip], reply_seconds: float, noise_path: Path
) -> AudioScript:
    """Concatenate `clips`, each followed by `reply_seconds` of silence, and add room noise."""
    segments = [np.zeros(round(6 * BLOCK_SECONDS * REALTIME_SAMPLE_RATE), np.float32)]
    voice_end_offsets = []
    for clip in clips:
        voice_end_offsets.append(
            sum(map(len, segments)) / REALTIME_SAMPLE_RATE + clip.voice_end_seconds
        )
        block_count = math.ceil((clip.voice_end_seconds + reply_seconds) / BLOCK_SECONDS)
        clip_pcm = clip.pcm
        segments.append(
            np.zeros(round(block_count * BLOCK_SECONDS * REALTIME_SAMPLE_RATE), np.float32)
        )
        samples = decode_pcm16(clip_pcm)[: len(segments[-1])]
        segments[-1][: len(samples)] = samples
    if not clips:
        segments.append(np.zeros(round(reply_seconds * REALTIME_SAMPLE_RATE), np.float32))
    speech, noise_samples = np.concatenate(segments), decode_pcm16(read_recording(noise_path))
    pcm = encode_pcm16(
        speech + np.resize(noise_samples, len(speech)) * (NOISE_RMS / noise_samples.std())
    )
    return AudioScript(
        [
            _encode_append_event(pcm[offset : offset + FRAME_BYTES])
            for offset in range(0, len(pcm), FRAME_BYTES)
        ],
        voice_end_offsets,
    )


def _encode_append_event(pcm: bytes) -> bytes:
    event = {"type": "input_audio_buffer.append", "audio": base64.b64encode(pcm).decode()}
    return json.dumps(event).encode()


async def run_client(url: str, script: AudioScript, start_delay_seconds: float) -> list[float]:
    """Return each turn's seconds from end of speech to first reply audio, or infinity if none."""
    audio_times: list[float] = []
    filler_detector = FillerDetector()
    await asyncio.sleep(start_delay_seconds)
    websocket_url = f"{url.replace('http', 'ws', 1)}/v1/realtime"
    async with connect(
        websocket_url, compression=None, ping_interval=None, open_timeout=60
    ) as socket:

        async def receive_events() -> None:
            while True:
                message = await socket.recv(decode=False)
                if b'"response.output_audio.delta"' not in message:
                    filler_detector.handle_event(json.loads(message))
                elif not filler_detector.is_playing:
                    audio_times.append(time.monotonic())

        async with run_in_background(receive_events()):
            await asyncio.sleep(0.5)
            started_at = time.monotonic()
            for frame_number, frame in enumerate(script.frames, 1):
                await asyncio.sleep(started_at + frame_number * FRAME_SECONDS - time.monotonic())
                await socket.send(frame, text=True)
    voice_end_times = [started_at + voice_ended_at for voice_ended_at in script.voice_end_offsets]
    return [
        next(
            (audio_at - voice_ended_at for audio_at in audio_times if audio_at > voice_ended_at),
            math.inf,
        )
        for voice_ended_at in voice_end_times
    ]


async def run_clients(
    urls: Sequence[str], script: AudioScript, ramp_up_seconds: float
) -> list[list[float]]:
    """Run one client per URL, with their starts spread evenly over `ramp_up_seconds`."""
    return await asyncio.gather(
        *(
            run_client(url, script, ramp_up_seconds * index / len(urls))
            for index, url in enumerate(urls)
        )
    )
