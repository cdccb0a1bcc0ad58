"""Holds the state of the user's turn in progress."""

from dataclasses import dataclass, field

import numpy as np

from cuecard.ids import generate_id
from cuecard.media.pcm import Samples
from cuecard.messages.speech_events import SpeechTiming, Utterance
from cuecard_audio.preprocessing.vad import WINDOW_SECONDS, VADWindow

# Silero reports speech for about 100 ms after a word; a 25 dB drop in RMS shows the end sooner.
MIN_RMS_TO_PEAK_RATIO = 10 ** (-25 / 20)
GARBLED_UTTERANCE = Utterance(text="", garbled=True)


@dataclass(frozen=True, eq=False)
class TranscriptionRequest:
    """A snapshot of a segment's audio, to be transcribed."""

    samples: Samples
    voiced_at: float
    silence_seconds: float
    voiced_seconds: float
    echo_free_seconds: float
    """The part of `voiced_seconds` during which there was no echo."""
    segment: SpeechSegment


@dataclass
class SpeechSegment:
    """A segment is the part of a turn that is transcribed in one piece."""

    audio: list[Samples]
    overlaps_agent_speech: bool
    preceding_text: str = ""
    draft_text: str = ""
    """The latest transcript of this segment alone."""
    voiced_windows: int = 0
    echo_free_windows: int = 0
    voiced_windows_at_last_request: int = 0
    streamed_windows: int = 0
    is_sustained: bool = False


@dataclass
class TurnState:
    """Tracks one user turn, from the onset of speech until it is finalized."""

    segment: SpeechSegment
    is_garbled: bool
    id: str = field(default_factory=lambda: generate_id("t"))
    window_count: int = 0
    streamed_frame_count: int = 0
    voiced_at: float = 0
    peak_rms: float = 0
    silent_windows: int = 0
    longest_pause_windows: int = 0
    request: TranscriptionRequest | None = None
    """The request for the current pause, or None while the user speaks."""
    timing: SpeechTiming | None = None
    """The pause's timing, or None until `request` has been transcribed."""
    text: str = ""
    endpointing_delay_windows: int = 0
    silent_windows_at_end: int | None = None
    is_reply_ending: bool = False
    """Whether the reply to this turn has nearly finished, so that more speech is a new turn."""

    @property
    def utterance(self) -> Utterance | None:
        if self.is_garbled:
            return GARBLED_UTTERANCE
        return Utterance(text=self.text) if self.text else None

    def record_voice(self, window: VADWindow, window_count: int = 1) -> None:
        self.silent_windows, self.peak_rms = 0, max(self.peak_rms, window.rms)
        self.segment.voiced_windows += window_count
        self.segment.echo_free_windows += window_count * (window.near_end_confidence == 1)
        # Latency is measured from the last audible speech, as a listener would measure it.
        if window.rms > self.peak_rms * MIN_RMS_TO_PEAK_RATIO:
            self.voiced_at = window.received_at - window.lag_seconds

    def create_request(self, now: float) -> TranscriptionRequest:
        segment = self.segment
        segment.voiced_windows_at_last_request = segment.voiced_windows
        return TranscriptionRequest(
            np.concatenate(segment.audio),
            self.voiced_at,
            now - self.voiced_at,
            segment.voiced_windows * WINDOW_SECONDS,
            segment.echo_free_windows * WINDOW_SECONDS,
            segment,
        )
