"""Removes the phrases that rule a candidate out, or that only describe it.

Each function takes linear time.
"""

from collections.abc import Sequence

from cuecard.language.answer_tagger import AnswerValue, Span
from cuecard.language.answers.question import Question
from cuecard.language.answers.spans import (
    CORRECTION_LABELS,
    NEUTRAL_LABELS,
    has_label,
    has_role,
    iterate_neighbors,
    split_clauses,
)

MAX_MODIFIER_SPANS = 7
MAX_NEGATION_SPANS = 6
_RETRACTABLE_LABELS = ("candidate", "qualifies", "negates", "help")

type Rejections = dict[AnswerValue, Span | None]
"""Maps each rejected value to its negation, or to None if that includes an unknown word."""


def remove_restatement(spans: list[Span], question: Question) -> list[Span]:
    """Remove the question's own numbers, such as "17 plus 26" in "17 plus 26 is 43"."""
    question_values = {word.number for word in question.numbers}
    indexes = [index for index, span in enumerate(spans) if span.label == "candidate"]
    restated = [index for index in indexes if spans[index].value in question_values]
    if restated == indexes and len(indexes) > len(question.numbers):
        restated.pop()  # "20 minus 10 is 10".
    if len(indexes) < 2 or not restated:
        return spans
    start, end = restated[0], restated[-1] + 1
    inner_values = {span.value for span in spans[start:end] if span.label == "candidate"}
    is_equation = len(restated) > 1 and has_role(spans[end : end + 2], "equals")
    is_restatement = inner_values == question_values or (
        is_equation and inner_values < question_values
    )
    if not is_restatement or has_label(spans[start:end], "negates", *CORRECTION_LABELS):
        return spans
    while start and _is_operator(spans[start - 1], question):  # "Double 12", "what is 12".
        start -= 1
    is_postfix = end + 1 < len(spans) and spans[end + 1].label != "candidate"
    end += is_postfix and _is_operator(spans[end], question)  # "5 squared".
    return spans[:start] + spans[end:]


def label_determiners(spans: list[Span]) -> list[Span]:
    """Relabel a "no" that is a determiner: "no coffee" and "no sugar" retract nothing."""
    candidates = [span for span in spans if span.label == "candidate"]
    labeled = []
    for _, span, following in iterate_neighbors(spans):
        is_determiner = span.label == "retracts" and "determiners" in span.roles
        if (
            is_determiner
            and following.clause == span.clause
            and following.label in ("unknown_word", "candidate")
        ):
            # "Tea no coffee" may be a correction that lacks its commas.
            is_ambiguous = (
                len(candidates) > 1 and following is candidates[-1] and not following.is_guess
            )
            span = span._replace(
                label="qualifies" if is_ambiguous else "negates", roles=frozenset({"exclusions"})
            )
        labeled.append(span)
    return labeled


def label_common_words(spans: list[Span]) -> list[Span]:
    """Relabel a candidate that is a common word beside a firm one, as "a" is in "it's a B"."""
    firm_spans = [span for span in spans if span.label == "candidate" and not span.is_tentative]
    if not firm_spans:
        return spans
    first_index = spans.index(firm_spans[0])
    return [
        span._replace(label="filler", value=None)
        if span.is_tentative
        and (span.words == ("1",) or has_role([span], "articles", "filler"))
        and not has_role([previous, following], "conjunctions")
        and (previous.label != "negates" or following.clause == span.clause)
        # "Okay, no" is a no, but "no, that's right" is not.
        and ("agrees" not in span.roles or index < first_index)
        else span
        for index, (previous, span, following) in enumerate(iterate_neighbors(spans))
    ]


def remove_retracted(spans: list[Span]) -> list[Span]:
    """Remove the candidates that a self-correction replaces, with their qualifiers."""
    boundary = restart_index = 0
    has_yes_or_no = False
    for index, span in enumerate(spans):
        if span.label == "restarts":
            restart_index = index
        elif span.label in CORRECTION_LABELS:
            boundary, has_yes_or_no = index, False
        elif span.label == "candidate":
            # "No, sorry, I'm fine" does not replace the no.
            if not (span.is_tentative and has_yes_or_no):
                boundary = max(boundary, restart_index)
            has_yes_or_no = has_yes_or_no or has_role([span], "yes", "no")
    return [
        span
        for index, span in enumerate(spans)
        if index >= boundary or span.label not in _RETRACTABLE_LABELS
    ]


def remove_modifiers(spans: list[Span]) -> list[Span]:
    """Remove a phrase that describes the choice before it: "with two sugars", "no ice"."""
    kept: list[Span] = []
    follows_candidate, index = False, 0
    while index < len(spans):
        span = spans[index]
        if follows_candidate and (length := _measure_modifier(spans, index)):
            index += length
            continue
        is_transparent = span.label in NEUTRAL_LABELS and not has_role(
            [span], "equals", "conjunctions"
        )
        is_choice = span.label == "candidate" and not span.is_guess
        follows_candidate = is_choice or (follows_candidate and is_transparent)
        kept.append(span)
        index += 1
    return kept


def remove_adjectives(spans: list[Span], question: Question) -> list[Span]:
    """Remove the one word that describes the choice after it: "some orange juice", "debit card".

    Without an article the choice must be whole, since "iced tea" is not green tea.
    """
    return [
        span
        for previous, span, following in iterate_neighbors(spans)
        if not (
            span.label == "unknown_word"
            and not span.roles
            and following.label == "candidate"
            and span.clause == following.clause
            and (
                has_role([previous], "indefinites")
                if previous.clause == span.clause
                else question.choices.is_whole_name(following)
            )
        )
    ]


def remove_negated(spans: list[Span]) -> tuple[list[Span], Rejections]:
    """Remove each negation with its objects, and return them as rejections."""
    kept: list[Span] = []
    rejections: Rejections = {}
    for clause in split_clauses(spans):
        negation: Span | None = None
        scope: list[Span] = []  # The spans that are waiting for an object.
        has_object = False
        for previous, span, _ in iterate_neighbors(clause):
            # "And" or "or" adds another object. In "never been to Tokyo", the guess is a verb.
            is_continued = "conjunctions" in span.roles or (
                previous.is_guess
                and (span.value is not None or has_role([span], "prepositions", "articles"))
            )
            if has_object and not scope and not is_continued:
                negation, has_object = None, False
            if negation is None:
                # "I'm not" is an answer by itself, and also negates "ready".
                is_negation = span.label == "negates" or (span.is_tentative and span.value == "no")
                negation = span if is_negation else None
                (scope if span.label == "negates" else kept).append(span)
            elif span.value is not None and _is_object(span, scope):
                is_plain = all(other.label in (*NEUTRAL_LABELS, "negates") for other in scope)
                rejections[span.value] = negation if is_plain else None
                scope, has_object = [], True
            else:
                scope.append(span)
        kept += scope
    return kept, rejections


def _is_object(candidate: Span, scope: Sequence[Span]) -> bool:
    """Return whether a negation rejects `candidate`, which a double negative does not."""
    is_negative = "no" in candidate.roles or (
        candidate.value == "yes" and not {"not", "no"}.isdisjoint(candidate.words)
    )
    is_negative = is_negative or "certainties" in candidate.roles
    return not (is_negative or len(scope) > MAX_NEGATION_SPANS or has_label(scope[1:], "negates"))


def _is_operator(span: Span, question: Question) -> bool:
    is_question_word = all(map(question.has_word, span.words)) and "conjunctions" not in span.roles
    return is_question_word and span.label in ("qualifies", "filler")


def _measure_modifier(spans: Sequence[Span], index: int) -> int:
    """Return the span count of the modifier that starts at `index` and ends its clause, or 0."""
    first = spans[index]
    is_exclusion = first.label == "negates" and "exclusions" in first.roles
    if "prepositions" not in first.roles and not is_exclusion:
        return 0
    window = spans[index + 1 : index + 1 + MAX_MODIFIER_SPANS]
    rest = [span for span in window if span.clause == first.clause]
    is_simple = all(
        span.is_guess or span.label in (*NEUTRAL_LABELS, "unknown_word", "personal")
        for span in rest
    ) and not has_role(rest, "contrasts")
    has_object = has_label(rest, "unknown_word") if is_exclusion else bool(rest)
    return 1 + len(rest) if is_simple and has_object and len(rest) < MAX_MODIFIER_SPANS else 0
