"""Iterates over and groups the labeled spans of an utterance."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from cuecard.language.answer_tagger import Span

CORRECTION_LABELS = ("retracts", "restarts", "stalls")
NEUTRAL_LABELS = ("filler", "articles", "hesitates", "introduces", "function_word")
NO_SPAN = Span("filler", (), -1)


def iterate_neighbors(spans: Sequence[Span]) -> Iterator[tuple[Span, Span, Span]]:
    """Yield each span between the previous and the next, which are `NO_SPAN` at the ends."""
    return zip([NO_SPAN, *spans], spans, [*spans[1:], NO_SPAN], strict=False)


def split_clauses(spans: Iterable[Span]) -> list[list[Span]]:
    return [list(group) for _, group in groupby(spans, lambda span: span.clause)]


def has_label(spans: Iterable[Span], *labels: str) -> bool:
    return any(span.label in labels for span in spans)


def has_role(spans: Iterable[Span], *roles: str) -> bool:
    return any(not span.roles.isdisjoint(roles) for span in spans)


def is_adversative(span: Span) -> bool:
    """Return whether `span` is the conjunction "but", and not an adverb such as "only"."""
    return {"contrasts", "filler"} <= span.roles


def is_question_word(span: Span) -> bool:
    return span.label == "filler" and not span.roles


def is_open_word(span: Span) -> bool:
    """Return whether `span` is in no list and not in the question."""
    return span.is_guess or span.label == "unknown_word"
