"""Decides when to synthesize part of a clause, so that speech starts early and does not stall."""

from dataclasses import dataclass, field

from cuecard.clock import get_loop_time
from cuecard.concurrency.moving_average import MovingAverage
from cuecard_gateway.backends.protocol import GenerationContext
from cuecard_gateway.llama_cpp.prefill_budget import CHARACTERS_PER_TOKEN
from cuecard_gateway.text.clause_splitter import (
    EAGER_WORD_LIMITS,
    SENTENCE_WORD_LIMITS,
    ClauseSplitter,
)

SAFETY_FACTOR = 1.2
SCHEDULING_MARGIN_SECONDS = 0.15
MIN_FRAGMENT_CHARACTERS = 8
"""A shorter fragment, such as one word, has an unnatural intonation."""
NEXT_FRAGMENT_CHARACTERS = 14
REMAINING_CLAUSE_CHARACTERS = 40
"""The assumed length of the rest of a clause, which is unknown when its playback starts."""


@dataclass(frozen=True)
class GenerationRates:
    """The measured seconds per character of the LLM, TTS and speech, which all sessions share."""

    llm: MovingAverage = field(default_factory=lambda: MovingAverage(0.02, window_units=100))
    tts: MovingAverage = field(default_factory=lambda: MovingAverage(0.005, window_units=100))
    speech: MovingAverage = field(default_factory=lambda: MovingAverage(0.06, window_units=300))


class ReplyPacer:
    """Splits one reply's tokens at punctuation, and earlier only when playback needs audio.

    A clause starts to play before it is complete only if the measured rates predict that the rest
    will arrive in time. Otherwise the pause falls between two clauses.
    """

    def __init__(self, rates: GenerationRates, context: GenerationContext) -> None:
        self._rates = rates
        self._context = context
        self.splitter = ClauseSplitter(
            SENTENCE_WORD_LIMITS if context.with_audio else EAGER_WORD_LIMITS
        )

    def push_token(self, token: str) -> list[str]:
        clauses = list(self.splitter.push_text(token))
        if clauses or not self._context.with_audio:
            return clauses
        llm_seconds, tts_seconds = self._rates.llm.value, self._rates.tts.value
        buffered_seconds = max(0, self._context.audio_ends_at - get_loop_time())
        # The next chance to split comes with the next token, and synthesis follows it.
        required_seconds = SCHEDULING_MARGIN_SECONDS + SAFETY_FACTOR * (
            2 * CHARACTERS_PER_TOKEN * llm_seconds + self.splitter.buffer_length * tts_seconds
        )
        if buffered_seconds > required_seconds:
            return []
        min_characters: float = MIN_FRAGMENT_CHARACTERS
        if not self.splitter.is_mid_clause:
            missing_seconds = self._estimate_lead_seconds() - buffered_seconds
            min_characters = max(min_characters, missing_seconds / self._rates.speech.value)
        return list(self.splitter.split_early(min_characters))

    def _estimate_lead_seconds(self) -> float:
        """Return how much audio must be buffered for the rest of a clause to play without a gap."""
        seconds_per_character = SAFETY_FACTOR * (self._rates.llm.value + self._rates.tts.value)
        deficit_per_character = max(0, seconds_per_character - self._rates.speech.value)
        return (
            NEXT_FRAGMENT_CHARACTERS * seconds_per_character
            + REMAINING_CLAUSE_CHARACTERS * deficit_per_character
        )
