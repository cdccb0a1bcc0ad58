"""Defines the speech-to-text (STT) protocol and its result type."""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from cuecard.media.pcm import Samples


class Transcript(NamedTuple):
    """A transcript is the text that an STT model recognized in one piece of audio."""

    text: str
    sentence_end_probability: float = 0
    """The model's probability, from the words and their prosody, that a sentence ends here."""
    turn_end_probability: float | None = None
    """The probability that the speaker has finished, if the STT has an end-of-turn model."""
    backchannel_probability: float = 0
    """The probability that the speech is one of `DecodingHints.backchannels` and not `text`."""


class DecodingHints(NamedTuple):
    """What the caller knows about the audio. An STT model may ignore it."""

    draft_text: str = ""
    """An earlier transcript of the start of the audio, which can be verified instead of decoded."""
    backchannels: tuple[str, ...] = ()
    """The phrases to compare with the transcript, if the audio may be a backchannel."""


EMPTY_TRANSCRIPT = Transcript("")
NO_HINTS = DecodingHints()


class Priority(Enum):
    """How much a transcription matters now. It changes when speech resumes or pauses again."""

    FINAL = auto()
    """The speaker has paused, and a reply may be waiting for this transcript."""
    REQUIRED_INTERIM = auto()
    """An interim transcript that is not preempted, because it may contain a stop command."""
    INTERIM = auto()
    """An interim transcript that yields to the final one of any session."""
    OBSOLETE = auto()
    """The session's final transcription is waiting for this one to return."""


def get_final_priority() -> Priority:
    return Priority.FINAL


class STT(Protocol):
    """Transcribes audio. One instance serves all the sessions of a replica."""

    async def transcribe(
        self,
        samples: Samples,
        language: str | None = None,
        get_priority: Callable[[], Priority] = get_final_priority,
        hints: DecodingHints = NO_HINTS,
    ) -> Transcript:
        """Transcribe 16 kHz `samples`.

        Unless `get_priority` returns `FINAL`, the result may be less accurate or empty.
        """


def build_transcript(
    text: str, sentence_end_probability: float = 0, turn_end_probability: float | None = None
) -> Transcript:
    """Return a transcript of `text`, or `EMPTY_TRANSCRIPT` if it contains no word."""
    transcript = Transcript(text.strip(), sentence_end_probability, turn_end_probability)
    return transcript if re.search(r"\w", text) else EMPTY_TRANSCRIPT
