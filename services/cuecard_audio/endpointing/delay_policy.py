"""Computes the endpointing delay, which is the silence that ends a turn, from the transcript."""

import re

import numpy as np

from cuecard.language.answer_parser import is_complete_answer
from cuecard.language.answer_tagger import normalize_words
from cuecard.language.locale import get_locale
from cuecard.messages.speech_events import ListeningContext
from cuecard_audio.endpointing.turn_state import TurnState
from cuecard_audio.preprocessing.vad import WINDOW_SECONDS
from cuecard_audio.stt.protocol import Transcript

NO_WORDS_DELAY_SECONDS = 0.25
MIN_DELAY_SECONDS = 0.35
EXTENSIBLE_ANSWER_DELAY_SECONDS = 0.9
MAX_DELAY_SECONDS = 1.9
# Between these probabilities of the turn's end, the delay falls from its maximum to its minimum.
TURN_END_PROBABILITY_RANGE = (0.35, 0.85)

# The rule for a transcript that has no probability from an end-of-turn model.
SHORT_REPLY_DELAY_SECONDS = 0.48
COMPLETE_SENTENCE_DELAY_SECONDS = 0.7
UNCERTAIN_DELAY_SECONDS = 1.65
PAUSE_MULTIPLIER = 1.5
MIN_SENTENCE_END_PROBABILITY = 0.75

_INCOMPLETE_ENDING = re.compile(
    r"(?:[,;:—-]|\.\.\.|…|\b(?:a|an|the|and|but|or|because|if|of|my|your|um+|uh+|erm?)[.?]?)$"
    r"|\b(?:I|to|with|for|from|in|at|as|than|is|are|was|were)$"
)


def compute_endpointing_delay(
    transcript: Transcript, longest_pause_seconds: float, listening: ListeningContext
) -> float:
    """Return the seconds of silence that end a turn whose words so far are `transcript`."""
    text, expectation = transcript.text, listening.expectation
    # A speaker who has hesitated once in this turn is likely to hesitate again.
    hesitation_seconds = min(UNCERTAIN_DELAY_SECONDS, PAUSE_MULTIPLIER * longest_pause_seconds)
    if expectation and (is_complete := is_complete_answer(text, expectation)) is not None:
        answer_seconds = MIN_DELAY_SECONDS if is_complete else EXTENSIBLE_ANSWER_DELAY_SECONDS
        return max(hesitation_seconds, answer_seconds)
    min_seconds = UNCERTAIN_DELAY_SECONDS if _INCOMPLETE_ENDING.search(text[-20:]) else 0
    if transcript.turn_end_probability is not None:
        return max(min_seconds, interpolate_delay(transcript.turn_end_probability))
    return max(min_seconds, hesitation_seconds, _compute_delay_by_rule(transcript, listening))


def interpolate_delay(turn_end_probability: float) -> float:
    delays = (MAX_DELAY_SECONDS, MIN_DELAY_SECONDS)
    return float(np.interp(turn_end_probability, TURN_END_PROBABILITY_RANGE, delays))


def compute_delay_after_noise(turn: TurnState, *, is_false_interruption: bool) -> float:
    """Return the endpointing delay in seconds after audio that contained no words.

    A cough keeps the delay that the preceding words set. After a false interruption the delay is
    minimal, so that the paused reply resumes soon.
    """
    if is_false_interruption:
        return NO_WORDS_DELAY_SECONDS
    min_delay_seconds = (
        COMPLETE_SENTENCE_DELAY_SECONDS if turn.is_garbled else NO_WORDS_DELAY_SECONDS
    )
    return max(min_delay_seconds, turn.endpointing_delay_windows * WINDOW_SECONDS)


def _compute_delay_by_rule(transcript: Transcript, listening: ListeningContext) -> float:
    expectation, language = listening.expectation, listening.language
    is_stock_phrase = normalize_words(transcript.text, language) in (
        normalize_words(phrase, language) for phrase in get_locale(language).whole
    )
    if not is_stock_phrase and transcript.sentence_end_probability < MIN_SENTENCE_END_PROBABILITY:
        return UNCERTAIN_DELAY_SECONDS
    if expectation and expectation.kind != "text":
        return SHORT_REPLY_DELAY_SECONDS
    return COMPLETE_SENTENCE_DELAY_SECONDS
