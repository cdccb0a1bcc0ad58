"""Configures the fake OpenAI server's replies, audio and injected faults."""

import math
import re
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

type Json = dict[str, Any]
OPENAI_SAMPLE_RATE = 24_000
CHARACTERS_PER_SECOND = 16
WORD_GAP_SECONDS = 0.03
SENTENCE_GAP_SECONDS = 0.3


@dataclass(frozen=True)
class FakeFunctionCall:
    """A function call that the fake model emits as an output item."""

    name: str
    arguments: str = "{}"


@dataclass(frozen=True)
class RecordedPrompt:
    """The instructions, conversation items and tools from which a response was requested."""

    instructions: str
    items: list[Json]
    tools: list[Json]


@dataclass
class FakeOpenAIBehavior:
    """The options that a test sets to control the fake server."""

    generate_reply: Callable[[RecordedPrompt], list[str | FakeFunctionCall]] = lambda _: [
        "Yes, that is right."
    ]
    """Returns one entry per output item."""
    read_verbatim: Callable[[str], str] = lambda text: text
    """Returns the reply text for an out-of-band response."""
    realtime_factor: float = math.inf
    """The seconds of audio generated per second."""
    transcript_lag_words: int = 0
    """How far the transcript trails the audio. The real service's transcript runs ahead."""
    call_lag_words: int = 0
    """The number of words that other items emit before a function call completes."""
    session_lifetime_seconds: int = 3600
    update_delay_seconds: float = 0
    handshake_errors: deque[tuple[int, str]] = field(default_factory=deque)
    """The HTTP status and error code for each of the next handshakes."""
    faults: deque[str] = field(default_factory=deque)
    """The fault for each of the next responses: `drop`, `stall`, `failed:CODE` or an error code."""
    words_before_fault: int = 0
    rejects_truncation: bool = False


def get_word_amplitude(word: str) -> int:
    """Return the square wave amplitude that identifies `word`, so tests can decode the audio."""
    return 2000 + zlib.crc32(re.sub(r"\W", "", word).lower().encode()) % 2000 * 10


def synthesize_word(word: str) -> bytes:
    sample_count = round(len(word) / CHARACTERS_PER_SECOND * OPENAI_SAMPLE_RATE / 48) * 48
    gap_seconds = SENTENCE_GAP_SECONDS if word.endswith((".", "?", "!")) else WORD_GAP_SECONDS
    wave = np.resize(
        np.repeat([get_word_amplitude(word), -get_word_amplitude(word)], 24), sample_count
    )
    return np.pad(wave, (0, round(gap_seconds * OPENAI_SAMPLE_RATE))).astype("<i2").tobytes()


def split_words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)
