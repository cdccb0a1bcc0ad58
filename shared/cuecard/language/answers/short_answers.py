"""Tags a clause that means yes or no without either word: "I have", "better not", "perfect"."""

from collections.abc import Sequence

from cuecard.language.answer_tagger import Span
from cuecard.language.answers.question import Question
from cuecard.language.answers.spans import (
    NEUTRAL_LABELS,
    has_role,
    is_question_word,
    split_clauses,
)

_WEAKENING_ROLES = ("contrasts", "doubts", "hedges", "conjunctions")


def tag_short_answers(spans: list[Span], question: Question) -> list[Span]:
    if _is_approval(spans, question):
        return [_merge_clause(spans, "yes")]
    tagged: list[Span] = []
    for clause in split_clauses(spans):
        value = _read_short_answer(clause, question)
        tagged += [_merge_clause(clause, value)] if value else clause
    return tagged


def _merge_clause(clause: Sequence[Span], value: str) -> Span:
    words = tuple(word for span in clause for word in span.words)
    return Span("candidate", words, clause[0].clause, value, is_tentative=True)


def _is_approval(spans: Sequence[Span], question: Question) -> bool:
    """Return whether the whole utterance only approves of an offer: "that would be great"."""
    return (
        (question.is_offer or question.is_read_back)
        and not question.has_phrase(question.locale.questions.continuation)
        and has_role(spans, "approvals")
        and all(span.label in NEUTRAL_LABELS and not is_question_word(span) for span in spans)
        and not has_role(spans, *_WEAKENING_ROLES)
    )


def _read_short_answer(clause: list[Span], question: Question) -> str | None:
    locale = question.locale
    words = [word for span in clause if span.label != "hesitates" for word in span.words]
    phrase = " ".join(words)
    if phrase in locale.short_answers.get("no", ()) or _is_refusal(clause, question):
        return "no"
    if question.is_offer and phrase in locale.declinations:
        return "no"
    # "I have" is no answer to "Shall I print one?"
    length = 2 if question.has_phrase(locale.questions.factual) else len(words)
    opening, rest = words[:length], words[length:]
    is_echo = question.words.union(locale.grammar.get("proforms", ())).issuperset(rest)
    is_short_answer = " ".join(opening) in locale.short_answers.get("yes", ())
    is_plain = not rest or all(span.label in NEUTRAL_LABELS for span in clause)
    is_yes = is_short_answer and opening[-1] in question.words and is_echo and is_plain
    return "yes" if is_yes else None


def _is_refusal(clause: Sequence[Span], question: Question) -> bool:
    """Return whether `clause` negates nothing but what was asked: "I haven't got one"."""
    if has_role(clause[:1], "refusals") and all(
        span.label in NEUTRAL_LABELS or "measures" in span.roles for span in clause[1:]
    ):
        return True  # "Not just yet".
    index = next((i for i, span in enumerate(clause) if _is_negation(span)), None)
    return (
        index is not None
        and all(span.label in (*NEUTRAL_LABELS, "restarts") for span in clause[:index])
        and all(_is_proform(span, question) for span in clause[index + 1 :])
        and not has_role(clause, *_WEAKENING_ROLES)
    )


def _is_negation(span: Span) -> bool:
    is_negative = span.label == "negates" or (span.value == "no" and span.is_tentative)
    return is_negative and (span.words[-1].endswith("n't") or "refusals" in span.roles)


def _is_proform(span: Span, question: Question) -> bool:
    return has_role([span], "proforms", "articles") or (
        span.label in NEUTRAL_LABELS and all(map(question.has_word, span.words))
    )
