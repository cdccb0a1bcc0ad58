"""Parses an utterance as the answer to a question.

An ambiguous utterance is classified as `unclear`, which does not cost the user an attempt.
"""

import difflib
import re
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from cuecard.language.answer_tagger import AnswerExpectation, Span, normalize_words, tag_spans
from cuecard.language.answer_tagger import AnswerValue as AnswerValue
from cuecard.language.answers.acceptance import INCOMPLETE_ENDINGS, AnswerFinder
from cuecard.language.answers.number_reader import is_other_scale
from cuecard.language.answers.question import Question, get_question
from cuecard.language.answers.stemmer import mask_vowels
from cuecard.language.answers.tagger import tag_answer
from cuecard.language.number_expressions import get_addend_limit

MIN_NEAR_MISS_SIMILARITY = 0.82
MIN_SHARED_PREFIX_LETTERS = 6
_IGNORABLE_LABELS = ("filler", "articles", "hesitates", "introduces", "personal")
_OPEN_LABELS = ("unknown_word", "function_word")


class ParsedAnswer(NamedTuple):
    """The classification of an utterance, and its value if `kind` is `answer`."""

    kind: Literal["answer", "unclear", "help", "repeat", "thinking", "off_topic"]
    value: AnswerValue = ""


UNCLEAR = ParsedAnswer("unclear")


def parse_answer(
    text: str, expectation: AnswerExpectation, correct_answers: Collection[AnswerValue] = ()
) -> ParsedAnswer:
    """Classify `text` as an answer, a request, off topic or unclear.

    `correct_answers` is empty if the question has none. A number that is the rounding of a
    correct answer is returned as that answer.
    """
    text = text.strip()
    question = None if expectation.kind == "text" else get_question(expectation)
    spans = (
        tag_answer(text, question, correct_answers) if question else tag_spans(text, expectation)
    )
    if (
        text.endswith("?")
        and len(spans) == 1
        and spans[0].label in ("qualifies", "restarts", "hesitates")
    ):
        return ParsedAnswer("repeat")  # "What?", "Sorry?", "Eh?"
    if question is None:
        return _parse_free_text(text, spans)

    value = AnswerFinder(question, correct_answers, text).find_answer(spans)
    if value is not None:
        is_uncertain = value not in correct_answers and _may_be_misrecognized(
            value, text, question, correct_answers
        )
        return UNCLEAR if is_uncertain else ParsedAnswer("answer", value)
    unknown_count = sum(span.label in _OPEN_LABELS for span in spans)
    is_personal = any(span.label == "personal" for span in spans)
    is_off_topic = unknown_count + (len(spans) > 2) >= 2 or is_personal
    return _parse_request(spans) or (ParsedAnswer("off_topic") if is_off_topic else UNCLEAR)


def is_complete_answer(text: str, expectation: AnswerExpectation) -> bool | None:
    """Return True for a complete answer, False if it may continue ("forty"), otherwise None."""
    if expectation.kind == "text" or text.endswith(INCOMPLETE_ENDINGS):
        return None
    spans = tag_answer(text, get_question(expectation), ())
    if not spans or spans[-1].value is None:
        return None
    if any(
        span.label in _OPEN_LABELS or span.is_guess or "reasons" in span.roles for span in spans
    ):
        return None
    kind, value = parse_answer(text, expectation)
    if kind != "answer":
        return None
    return not (spans[-1].may_continue or (isinstance(value, Fraction) and get_addend_limit(value)))


def is_only_phrase(text: str, phrases: Sequence[str], language: str) -> bool:
    """Return whether `text` is one of `phrases` plus fillers: "can we stop", not "don't stop"."""
    expectation = AnswerExpectation(
        kind="word", language=language, choices={phrase: [] for phrase in phrases}
    )
    labels = {span.label for span in tag_spans(text, expectation)}
    allowed_labels = {"candidate", "retracts", "restarts", *_IGNORABLE_LABELS}
    return "candidate" in labels and labels <= allowed_labels


def _parse_free_text(text: str, spans: list[Span]) -> ParsedAnswer:
    labels = {span.label for span in spans}
    if labels <= {"hesitates"}:
        return UNCLEAR
    return (None if "unknown_word" in labels else _parse_request(spans)) or ParsedAnswer(
        "answer", text
    )


def _parse_request(spans: list[Span]) -> ParsedAnswer | None:
    labels = {span.label for span in spans}
    for request in ("help", "repeat"):
        if request in labels:
            return ParsedAnswer(request)
    return ParsedAnswer("thinking") if "stalls" in labels and "unknown_word" not in labels else None


def _may_be_misrecognized(
    value: AnswerValue, text: str, question: Question, correct_answers: Collection[AnswerValue]
) -> bool:
    """Return whether an incorrect `value` may be unfinished, another notation or an STT error."""
    if isinstance(value, Fraction):
        is_restated = any(word.number == value for word in question.numbers)
        is_echo = bool(correct_answers) and text.endswith("?")  # "Did you say nine?"
        is_unfinished = is_restated and (is_echo or text.endswith(INCOMPLETE_ENDINGS))
        return is_unfinished or is_other_scale(value, question, correct_answers)
    if question.kind != "word":
        return False
    answers = (normalize_words(str(answer), question.language) for answer in correct_answers)
    return any(_is_near_miss(value.split(), answer, question) for answer in answers)


def _is_near_miss(
    guess_words: Sequence[str], answer_words: Sequence[str], question: Question
) -> bool:
    # Shared words are left out, or else "carbon monoxide" would resemble "carbon dioxide".
    guess = "".join(word for word in guess_words if word not in answer_words)
    answer = "".join(word for word in answer_words if word not in guess_words)
    return (
        not (guess and answer)
        or difflib.SequenceMatcher(None, guess, answer).ratio() >= MIN_NEAR_MISS_SIMILARITY
        or guess[:MIN_SHARED_PREFIX_LETTERS] == answer[:MIN_SHARED_PREFIX_LETTERS]
        or _build_sound_key(guess, question) == _build_sound_key(answer, question)
    )


def _build_sound_key(word: str, question: Question) -> str:
    """Return a key that is equal for homophones, such as "roots" and "routes"."""
    for pattern, replacement in question.locale.respellings.items():
        word = re.sub(pattern, replacement, word)
    return mask_vowels(word)
