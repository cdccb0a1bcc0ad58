"""Removes whole clauses that are beside the answer: a reason, a calculation or a remark.

Their words may be unknown, so each is recognized by its structure. None is removed if it has a
marker that could change the answer, such as a correction or a contrast.
"""

from collections.abc import Collection, Sequence

from cuecard.language.answer_tagger import AnswerKind, AnswerValue, Span
from cuecard.language.answers.spans import (
    CORRECTION_LABELS,
    NEUTRAL_LABELS,
    has_label,
    has_role,
    is_adversative,
    is_open_word,
    is_question_word,
    split_clauses,
)

MAX_LOOKAHEAD_SPANS = 6


def remove_reason(spans: list[Span]) -> list[Span]:
    """Remove the "because…" after an answer, up to any correction, contrast or conclusion."""
    kept: list[Span] = []
    has_candidate = is_reason = False
    for index, span in enumerate(spans):
        if is_reason:
            is_reason = not _ends_reason(spans, index)
        elif has_candidate:
            is_reason = "reasons" in span.roles
        if not is_reason:
            kept.append(span)
            has_candidate = has_candidate or span.label == "candidate"
    return kept


def remove_working(spans: list[Span], correct_answers: Collection[AnswerValue]) -> list[Span]:
    """Remove the calculation before an answer: "20 and 20 is 40, and 3 more, so 43".

    A bare equation may be only the first step, so it counts only if its result is correct.
    """
    start = _find_final_statement(spans, "conclusions")
    if not start and (start := _find_final_statement(spans, "equals")):
        operands = [span for span in spans[:start] if span.clause == spans[start].clause]
        is_equation = sum(span.label == "candidate" for span in operands) > 1
        is_correct = any(span.value in correct_answers for span in spans[start:])
        return spans[start:] if is_equation and is_correct else spans
    # "If my son comes, so four" is conditional.
    return spans if not correct_answers and has_role(spans[:start], "conditions") else spans[start:]


def remove_distribution(spans: list[Span]) -> list[Span]:
    """Remove a rate that follows a total: "eight, four on each side"."""
    kept: list[Span] = []
    has_total = False
    for clause in split_clauses(spans):
        is_rate = (
            clause[0].label == "candidate"
            and has_role(clause[:-1], "distributives")
            and not has_role(clause, "additions", "contrasts", *CORRECTION_LABELS)
        )
        if not (has_total and is_rate):
            kept += clause
            has_total = has_label(clause, "candidate") and not has_label(clause, "negates")
    return kept


def remove_thanks(spans: list[Span]) -> list[Span]:
    """Remove the object of "thanks for…", unless it holds a candidate or a reservation."""
    kept: list[Span] = []
    for clause in split_clauses(spans):
        start = next((i for i, span in enumerate(clause) if "thanks" in span.roles), len(clause))
        rest = clause[start:]
        if has_label(rest, "candidate", "negates") or has_role(rest, "contrasts", "conjunctions"):
            start = len(clause)
        kept += clause[: start + 1]
    return kept


def remove_deliberation(spans: list[Span]) -> list[Span]:
    """Remove all that precedes a final decision: "large is too much, I'll have medium"."""
    start = _find_final_statement(spans, "conclusions", "decisions", "requests")
    if not start:
        return spans
    starts_clause = spans[start - 1].clause != spans[start].clause or any(
        map(is_adversative, spans[start - 1 : start + 1])
    )
    if not (starts_clause or "conclusions" in spans[start].roles):
        return spans
    # "If there is no tea, I'll have coffee" is conditional, and "tea, I want coffee" has both.
    is_settled = all(
        not has_label(clause, "qualifies")
        and (has_label(clause, "unknown_word", "negates") or not has_label(clause, "candidate"))
        for clause in split_clauses(spans[:start])
    )
    return spans[start:] if is_settled else spans


def remove_remarks(spans: list[Span], kind: AnswerKind, *, is_graded: bool) -> list[Span]:
    """Remove each separate statement that gives no answer: "a tadpole, we have some at home"."""
    clauses = split_clauses(spans)
    ends_with_answer = any(map(_is_bare, clauses[-1:]))
    # In "I have a cat. She's 9", the number belongs to the remark.
    may_precede = kind in ("choice", "word") or (kind == "number" and ends_with_answer)
    kept: list[Span] = []
    follows_answer = follows_bare_answer = False
    for clause in clauses:
        is_aside = (may_precede or follows_answer) and _is_remark(clause, kind)
        if is_aside and kind in ("number", "yes_no") and not is_graded:
            is_aside = not _may_modify_answer(clause)
        if kind == "choice" and (follows_bare_answer or ends_with_answer):
            is_aside = is_aside or _is_objection(clause)
        if not is_aside:
            kept += clause
            # "Okay, I'm walking" does not accept an offer.
            has_answer = any(
                span.label == "candidate"
                and not span.is_guess
                and (is_graded or kind != "yes_no" or not span.is_tentative)
                for span in clause
            )
            follows_bare_answer = _is_bare(clause)
            follows_answer = follows_answer or has_answer
    return kept


def _is_bare(clause: Sequence[Span]) -> bool:
    """Return whether `clause` is a candidate with no subject and no unknown word."""
    return (
        has_label(clause, "candidate")
        and all(span.label in (*NEUTRAL_LABELS, "candidate") for span in clause)
        and not has_role(clause, "anaphors", "third_person")
    )


def _is_objection(clause: Sequence[Span]) -> bool:
    """Return whether `clause` comments on a choice that was passed over: "coffee keeps me up"."""
    index = next((i for i, span in enumerate(clause) if span.label not in NEUTRAL_LABELS), 0)
    subject, *predicate = clause[index:]
    return (
        subject.label == "candidate"
        and len(predicate) > 1
        and has_label(predicate, "unknown_word", "negates")
        and not has_label(predicate, "candidate", *CORRECTION_LABELS)
        and not has_role(clause, "conjunctions", "contrasts", "requests", "conditions")
        and not has_role(predicate[:1], "prepositions")
        and not has_role(predicate[-1:], "additions")
    )


def _may_modify_answer(clause: Sequence[Span]) -> bool:
    """Return whether a remark may change a count or an agreement: "my son is coming too"."""
    is_need = has_role(clause, "requests") and has_role(clause, "anaphors")  # "I need it for work".
    is_new_request = has_role(clause, "requests", "decisions") and not is_need
    has_number = any(span.words[0][0].isdecimal() and span.words != ("1",) for span in clause)
    return (
        is_new_request
        or has_number
        or has_role(clause, "additions", "doubts", "other_times")
        or has_label(clause, "negates")
    )


def _is_remark(clause: Sequence[Span], kind: AnswerKind) -> bool:
    subject = next((span for span in clause if span.label != "hesitates"), clause[0])
    # A noun is a subject only with a verb, since "the stem" is a second guess.
    has_noun_subject = (
        kind != "yes_no" and subject.label == "articles" and has_role(clause[2:-1], "equals")
    )
    if not ("subjects" in subject.roles or has_noun_subject) or "prepositions" in clause[-1].roles:
        return False
    if has_role(clause, "contrasts") or has_label(
        clause, "qualifies", "repeat", *CORRECTION_LABELS
    ):
        return False
    if any(span.label == "candidate" and not span.is_guess for span in clause):
        return False
    if "anaphors" in subject.roles and clause[-1].is_guess and is_question_word(clause[-2]):
        return False  # "They collect honey" is a guess.
    # "It's Saturn" is a second guess, and "that's disgusting" a rejection.
    if kind != "number" and is_open_word(clause[-1]) and has_role(clause[-2:-1], "equals"):
        return False
    # In "tea, I can't stand it", the negation refers to the answer.
    return not has_label(clause, "negates") or clause[-1].label in ("unknown_word", "candidate")


def _find_final_statement(spans: Sequence[Span], *roles: str) -> int:
    """Return the index of the span of `roles` that introduces the last candidate, or 0."""
    index = len(spans) - 1
    while index >= 0 and spans[index].label in NEUTRAL_LABELS:
        index -= 1
    if index < 0 or spans[index].label != "candidate" or spans[index].is_guess:
        return 0
    start = 0
    for position in reversed(range(index)):
        span = spans[position]
        if span.label not in NEUTRAL_LABELS or (start and span.clause != spans[start].clause):
            break
        # "It flies, but it's a mammal".
        is_rebuttal = is_adversative(span) and has_role(spans[position + 1 : index], "anaphors")
        start = (
            position
            if has_role([span], *roles) or (is_rebuttal and "decisions" in roles)
            else start
        )
    # "I don't think the answer is 43" concludes nothing.
    clause = [span for span in spans[:start] if span.clause == spans[start].clause]
    is_conjunction = "filler" in spans[start].roles and "conclusions" in spans[start].roles
    is_negated = has_label(clause, "negates") and not (
        is_conjunction and has_label(clause, "candidate")
    )
    return 0 if is_negated or has_label(clause, "repeat") else start


def _ends_reason(spans: Sequence[Span], index: int) -> bool:
    span, following = spans[index], spans[index + 1 : index + MAX_LOOKAHEAD_SPANS]
    if span.label in CORRECTION_LABELS or (span.value == "no" and not span.is_tentative):
        # "Because it has no legs" and "because it's actually a fish" correct nothing.
        is_inner = bool(following) and following[0].clause == span.clause
        return not (is_inner and following[0].label in ("unknown_word", "articles"))
    if "conclusions" in span.roles:
        content = [other for other in following if other.label not in NEUTRAL_LABELS]
        return len(content) == 1 and content[0].label == "candidate" and not content[0].is_guess
    return is_adversative(span)
