"""Detects transcripts that are not turns: the agent's echo, and backchannels such as "mm-hm"."""

import difflib
from collections.abc import Iterable

from cuecard.language.answer_parser import parse_answer
from cuecard.language.answer_tagger import normalize_words
from cuecard.language.locale import get_locale
from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.speech_events import ListeningContext
from cuecard_audio.endpointing.turn_state import TranscriptionRequest
from cuecard_audio.stt.protocol import Transcript

MIN_VOICED_SECONDS_IN_ECHO = 0.15
MIN_ECHO_FREE_SECONDS = 0.1
MIN_ECHO_MATCH_RATIO = 0.6
MAX_BACKCHANNEL_WORDS = 3
MAX_MISHEARD_BACKCHANNEL_SECONDS = 0.7
MIN_BACKCHANNEL_PROBABILITY = 0.5


def is_echo(text: str, request: TranscriptionRequest, played_text: str, language: str) -> bool:
    """Return whether `text` is probably the echo of `played_text`.

    Playback pauses for any voice, so a person soon has echo-free speech, and an echo never does.
    """
    if (
        request.echo_free_seconds >= MIN_ECHO_FREE_SECONDS
        or request.echo_free_seconds == request.voiced_seconds
    ):
        return False
    words = normalize_words(text, language)
    matcher = difflib.SequenceMatcher(None, words, normalize_words(played_text, language))
    match_count = sum(block.size for block in matcher.get_matching_blocks())
    return match_count >= MIN_ECHO_MATCH_RATIO * len(words) or (
        request.voiced_seconds < MIN_VOICED_SECONDS_IN_ECHO and not has_stop_command(text)
    )


def list_plausible_backchannels(
    request: TranscriptionRequest, played_text: str, language: str
) -> tuple[str, ...]:
    """Return the backchannels that STT could mishear in `request`.

    There are none after a question, where unclear speech is more probably an answer.
    """
    is_plausible = (
        request.segment.overlaps_agent_speech
        and request.voiced_seconds <= MAX_MISHEARD_BACKCHANNEL_SECONDS
        and not played_text.rstrip().endswith("?")
    )
    return tuple(get_locale(language).nods) if is_plausible else ()


def is_backchannel(
    transcript: Transcript, request: TranscriptionRequest, listening: ListeningContext
) -> bool:
    """Return whether the words, or else STT's probabilities, indicate a backchannel.

    Whisper invents words for a hum, or for a syllable that echo cancellation has distorted.
    """
    text, language, expectation = transcript.text, listening.language, listening.expectation
    if (
        not request.segment.overlaps_agent_speech
        or len(words := normalize_words(text, language)) > MAX_BACKCHANNEL_WORDS
    ):
        return False
    backchannels = _normalize_phrases(get_locale(language).nods, language)
    is_misheard = (
        transcript.backchannel_probability >= MIN_BACKCHANNEL_PROBABILITY
        # The probability of "okay" includes that of "okay, but why".
        and not _starts_with(words, backchannels)
        and not _is_objection(text, language)
    )
    return (is_misheard or _consists_of(words, backchannels)) and not (
        expectation
        and expectation.kind != "text"
        and parse_answer(text, expectation).kind == "answer"
    )


def _is_objection(text: str, language: str) -> bool:
    """Return whether `text` is like "stop", "no" or "wait", which must interrupt even in doubt."""
    objections = _normalize_phrases(get_locale(language).objections, language)
    return has_stop_command(text) or _starts_with(normalize_words(text, language), objections)


def _normalize_phrases(phrases: Iterable[str], language: str) -> set[tuple[str, ...]]:
    return {normalize_words(phrase, language) for phrase in phrases}


def _starts_with(words: tuple[str, ...], phrases: set[tuple[str, ...]]) -> bool:
    return any(words[: len(phrase)] == phrase for phrase in phrases)


def _consists_of(words: tuple[str, ...], phrases: set[tuple[str, ...]]) -> bool:
    return not words or any(
        words[:length] in phrases and _consists_of(words[length:], phrases) for length in (1, 2)
    )
