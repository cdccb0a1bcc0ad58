"""Detects Whisper's failures in its output: repetition, an early stop, and words for noise."""

import re
from typing import NamedTuple

from faster_whisper.vad import VadOptions, get_speech_timestamps

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE

# Whisper can stop where a second voice begins. Too little text for the voiced time detects that.
MIN_TRUNCATION_CHECK_SECONDS = 3
MIN_CHARACTERS_PER_SECOND = 10
CHARACTERS_PER_SPOKEN_DIGIT = 5
UNPADDED_VAD_OPTIONS = VadOptions(min_silence_duration_ms=100, speech_pad_ms=0)

_REPETITION = re.compile(
    r"\b(\w+(?: \w+)*) \1$"  # The ending is repeated.
    r"|\b(\w+ \w+(?: \w+)*) \2\b"  # Any phrase is repeated.
    r"|^([^\W\d]\w*) .* \3$"  # The text ends with its first word.
)


class DecodingResult(NamedTuple):
    """The text and scores of one pass of the decoder."""

    text: str
    tokens: list[int]
    log_probability: float
    no_speech_probability: float
    hit_token_limit: bool
    end_seconds: float
    """The last timestamp, which is valid only if decoding used timestamps."""

    @property
    def is_looping(self) -> bool:
        return self.hit_token_limit or has_repetition(self.text)


def has_repetition(text: str) -> bool:
    return _REPETITION.search(" ".join(re.findall(r"\w+", text.lower()))) is not None


def is_noise(decoding: DecodingResult) -> bool:
    """Apply Whisper's no-speech rule, which drops a hallucinated "thank you" but not a real one."""
    return decoding.no_speech_probability > 0.6 and decoding.log_probability < -1


def is_truncated(text: str, samples: Samples) -> bool:
    character_count = sum(CHARACTERS_PER_SPOKEN_DIGIT if char.isdigit() else 1 for char in text)

    def is_too_long_for_text(sample_count: int) -> bool:
        seconds = sample_count / SAMPLE_RATE
        return seconds > max(
            MIN_TRUNCATION_CHECK_SECONDS, character_count / MIN_CHARACTERS_PER_SECOND
        )

    if not is_too_long_for_text(len(samples)):
        return False
    spans = get_speech_timestamps(samples, UNPADDED_VAD_OPTIONS)
    return is_too_long_for_text(sum(span["end"] - span["start"] for span in spans))
