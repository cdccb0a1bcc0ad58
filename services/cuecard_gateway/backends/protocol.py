"""The interface that the cascade, OpenAI Realtime and failover backends implement."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from cuecard.language.guardrails import Violation
from cuecard.messages.avatar import Phoneme
from cuecard.messages.cues import Cue
from cuecard.messages.speech_events import SpeechAudio
from cuecard.messages.tools import ChatMessage, ToolCall
from cuecard_gateway.tts.protocol import SynthesizedAudio
from cuecard_gateway.turns.events import ReplyState


@dataclass(frozen=True)
class Clause:
    """One segment of a reply, with its caption and its audio."""

    caption: str
    """Captions join without a separator, so each new part of a reply begins with a space."""
    pcm: bytes
    phonemes: Sequence[Phoneme] = ()
    is_filler: bool = field(default=False, kw_only=True)
    retracted_characters: int = field(default=0, kw_only=True)
    """For a filler, how many preceding caption characters are also omitted from the history."""


@dataclass
class GenerationContext:
    """The options for generating one reply, and the results that the backend has recorded."""

    reply_id: str
    with_audio: bool
    language: str
    with_avatar: bool = False
    voice_name: str | None = None
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    stage_seconds: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("tools", "first_token", "guards"), 0.0)
    )
    backend_name: str = "local"
    notice: str | None = None
    violation: Violation | None = None
    tool_call: ToolCall | None = None
    audio_ends_at: float = float("-inf")
    """The earliest event loop time at which the audio generated so far can finish playing."""

    @contextmanager
    def measure_stage(self, stage: str) -> Iterator[None]:
        started_at = time.monotonic()
        try:
            yield
        finally:
            self.stage_seconds[stage] += time.monotonic() - started_at


class Backend(ABC):
    """A backend generates the speech for one session. It raises `ModelError` on failure."""

    supports_prefill = False
    """Whether `prefill_cache` reduces the latency of the next reply."""

    @abstractmethod
    async def synthesize_sentence(
        self, sentence: str, context: GenerationContext
    ) -> SynthesizedAudio:
        """Synthesize an authored sentence verbatim."""

    @abstractmethod
    def generate_reply(self, cue: Cue, context: GenerationContext) -> AsyncGenerator[Clause]:
        """Yield the clauses that pass the guard. Set any tool call or violation in `context`."""

    async def run(self, is_idle: Callable[[], bool]) -> None:
        """Run background maintenance for the lifetime of the session."""
        return

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], *, is_user_speaking: bool
    ) -> None:
        return

    def push_audio(self, frame: SpeechAudio) -> None:
        return

    def record_reply(self, reply: ReplyState) -> None:
        """Record how much of `reply` was played, once it has ended."""
        return

    def reset_conversation(self) -> None:
        """Discard the conversation state, because the visit has ended."""
        return
