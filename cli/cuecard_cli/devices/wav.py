"""Reads and writes audio files as the 24 kHz PCM of the Realtime protocol."""

import asyncio
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path

import soundfile
import soxr

from cuecard.errors import CuecardError
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE, decode_pcm16, encode_pcm16

FRAME_SECONDS = 0.02
FRAME_BYTES = round(REALTIME_SAMPLE_RATE * FRAME_SECONDS) * BYTES_PER_SAMPLE


def read_recording(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            samples, sample_rate = soundfile.read(file, dtype="float32", always_2d=True)
    except OSError as error:
        raise CuecardError(f"Cannot read {path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise CuecardError(f"Cannot read {path} as audio: {error.error_string}") from None
    return encode_pcm16(soxr.resample(samples.mean(axis=1), sample_rate, REALTIME_SAMPLE_RATE))


def write_recording(path: Path, pcm: bytes) -> None:
    try:
        with path.open("wb") as file:
            soundfile.write(file, decode_pcm16(pcm), REALTIME_SAMPLE_RATE, format="WAV")
    except OSError as error:
        raise CuecardError(f"Cannot write {path}: {error.strerror}") from None


async def stream_in_real_time(pcm: bytes) -> AsyncIterator[bytes]:
    """Yield each frame when a microphone would have captured it, and then endless silence."""
    clock = asyncio.get_running_loop().time
    started_at = clock()
    for index in count():
        await asyncio.sleep(started_at + (index + 1) * FRAME_SECONDS - clock())
        yield pcm[index * FRAME_BYTES : (index + 1) * FRAME_BYTES].ljust(FRAME_BYTES, b"\0")
