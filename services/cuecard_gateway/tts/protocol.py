"""The text-to-speech (TTS) protocol and the audio that it returns."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cuecard.messages.avatar import Phoneme


class SynthesizedAudio(NamedTuple):
    """The audio of one clause, as 16-bit mono PCM at `REALTIME_SAMPLE_RATE`."""

    pcm: bytes = b""
    phonemes: Sequence[Phoneme] = ()
    """Empty if the TTS provides no phoneme timings."""


class TTS(Protocol):
    """A TTS synthesizes one clause at a time, in one voice. Its callers verbalize the text."""

    @property
    def language(self) -> str | None:
        """The voice's language code, or None if the voice is multilingual."""

    async def synthesize(self, clause: str, language: str | None = None) -> SynthesizedAudio:
        """Return audio with no leading silence, and a trailing pause that fits the punctuation."""
