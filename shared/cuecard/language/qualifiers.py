"""Detects a reservation after a confirmation."""

from cuecard.language.answer_tagger import AnswerExpectation, tag_spans
from cuecard.language.locale import get_locale
from cuecard.language.phrase_matcher import get_phrase_matcher


def has_reservation(text: str, language: str) -> bool:
    """Return whether `text` has a contrast or ends in a retraction: "yes, but", "yes, wait"."""
    spans = tag_spans(text, AnswerExpectation(kind="text", language=language))
    is_retracted = any(span.label == "retracts" for span in spans[-1:])
    contrasts = get_phrase_matcher(tuple(get_locale(language).grammar["contrasts"]), language)
    return is_retracted or contrasts.find_first(text) is not None
