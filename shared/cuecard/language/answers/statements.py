"""Finds an answer inside a statement that has a few unknown words.

Each function requires some evidence that the statement is about the question.
"""

from collections.abc import Collection, Sequence
from fractions import Fraction

from cuecard.language.answer_tagger import AnswerValue, Span
from cuecard.language.answers.question import Question
from cuecard.language.answers.spans import (
    CORRECTION_LABELS,
    NEUTRAL_LABELS,
    NO_SPAN,
    has_label,
    has_role,
    is_open_word,
    is_question_word,
    iterate_neighbors,
)

MAX_UNKNOWN_WORDS_BEFORE_CHOICE = 4
MAX_UNKNOWN_WORDS_BEFORE_CORRECT_ANSWER = 4
MAX_UNKNOWN_WORDS_BEFORE_NUMBER = 2
MIN_DISTINCTIVE_NUMBER = 100


def find_stated_answer(
    spans: Sequence[Span], question: Question, correct_answers: Collection[AnswerValue]
) -> AnswerValue | None:
    """Return the last candidate, if its clause states it and every other clause is neutral."""
    index = next(
        (i for i in reversed(range(len(spans))) if spans[i].value and not spans[i].is_guess), None
    )
    if index is None or spans[index].is_tentative or question.kind == "yes_no":
        return None
    answer = spans[index]
    before = [span for span in spans[:index] if span.clause == answer.clause]
    after = [span for span in spans[index + 1 :] if span.clause == answer.clause]
    others = [span for span in spans if span.clause != answer.clause]
    if (
        any(span.label not in (*NEUTRAL_LABELS, *CORRECTION_LABELS) for span in others)
        or has_label([*before, *after], "negates", "qualifies", "help", "repeat")
        or has_role([*before, *after], "contrasts", "other_times")
    ):
        return None
    if answer.value in correct_answers and _states_correct_answer(before, answer, after, question):
        return answer.value
    if has_label(before, "candidate") or (correct_answers and has_role(before, "deictics")):
        return None
    if question.kind == "number":
        is_stated = _states_number(before, answer, after, question)
    else:
        is_stated = not correct_answers and _states_choice(before, answer, after, question)
    return answer.value if is_stated else None


def _states_correct_answer(
    before: Sequence[Span], answer: Span, after: Sequence[Span], question: Question
) -> bool:
    """Return whether the clause is like "it sucks it up through its roots".

    An unknown word directly before the answer could change it, as in "South Africa" or "page 43",
    unless it is the verb of a known subject, or the answer is the verb.
    """
    subject_end = next((i for i, span in enumerate(before) if is_open_word(span)), len(before))
    subject = before[:subject_end]
    is_distinctive = question.kind == "word" or (
        isinstance(answer.value, Fraction) and answer.value >= MIN_DISTINCTIVE_NUMBER
    )
    has_subject = any(map(_is_subject, subject)) or (
        is_distinctive and subject_end < len(before) and not has_role(subject, "deictics")
    )
    earlier, previous = [NO_SPAN, NO_SPAN, *before][-2:]
    is_verb = _is_subject(earlier) and "equals" not in earlier.roles and len(previous.words) == 1
    is_delimited = (
        previous.label in NEUTRAL_LABELS
        or ("prepositions" in previous.roles and (is_distinctive or question.kind != "number"))
        or (is_verb and question.kind != "choice")
        or question.choices.is_derived_form(answer)
    )
    has_rival = any(
        # "Apollo 11" is a name, and "and it" starts a new statement.
        (span.label == "candidate" and not span.is_guess and left.label != "unknown_word")
        or ("conjunctions" in span.roles and "anaphors" not in right.roles)
        for left, span, right in iterate_neighbors(before)
    )
    # "And give out oxygen" is a second predicate, but "and the stem" a second answer.
    is_second_predicate = (
        question.kind == "word"
        and has_role(after[:1], "conjunctions")
        and sum(len(span.words) for span in after[1:] if span.label != "articles") > 1
        and after[1].label != "articles"
    )
    return (
        has_subject
        and is_delimited
        and not (has_rival or has_label(before, "personal") or has_role(subject[-1:], "deictics"))
        and _count_unknown_words(before) <= MAX_UNKNOWN_WORDS_BEFORE_CORRECT_ANSWER
        and (is_second_predicate or _is_neutral(after))
    )


def _states_number(
    before: Sequence[Span], answer: Span, after: Sequence[Span], question: Question
) -> bool:
    """Return whether the clause is like "we've booked three nights" or "it says 9"."""
    if (
        any(word.number == answer.value for word in question.numbers)
        or has_role([*before, *after], "third_person", "tenses", "conjunctions", "additions")
        or any(map(question.is_number_label, before[-1:]))
        or has_role(before, "possessives")
    ):
        return False
    unknown_count = _count_unknown_words(before)
    if len(after) > 1 and after[0].label == "unknown_word":  # "Five straight sides".
        after = after[1:] if is_question_word(after[1]) else after
    if after and is_question_word(after[0]) and question.is_counted_word(after[0].words[0]):
        is_complete = _is_neutral(after) or has_role(after[1:2], "prepositions")
        return is_complete and unknown_count <= MAX_UNKNOWN_WORDS_BEFORE_NUMBER
    return (
        question.counted_word is None
        and not question.has_phrase(question.locale.questions.age)
        and has_role(before, "anaphors")
        and (
            any({"anaphors", "equals"} <= span.roles for span in before)
            or not has_role(before[-1:], "prepositions")
        )
        and unknown_count == 1
        and _is_neutral(after)
    )


def _states_choice(
    before: Sequence[Span], answer: Span, after: Sequence[Span], question: Question
) -> bool:
    """Return whether the clause asks for the choice: "I need to pick up my prescription"."""
    # A choice that was not read out is not being rejected: "I came to drop off a parcel".
    is_offered = all(map(question.has_word, answer.words))
    first_unknown = next((i for i, span in enumerate(before) if is_open_word(span)), 0)
    is_request = has_role(before[:first_unknown], "requests", "decisions")
    is_revoked = has_role(before, "revocations") or (
        has_role(before, "topics") and not question.has_phrase(question.locale.grammar["topics"])
    )
    return (
        ((is_request and not is_revoked) or not is_offered)
        and _count_unknown_words(before) <= MAX_UNKNOWN_WORDS_BEFORE_CHOICE
        and _is_neutral(after, "personal")
    )


def _is_subject(span: Span) -> bool:
    return "anaphors" in span.roles or (is_question_word(span) and bool(span.words))


def _is_neutral(spans: Sequence[Span], *allowed_labels: str) -> bool:
    return all(span.label in (*NEUTRAL_LABELS, *allowed_labels) for span in spans)


def _count_unknown_words(spans: Sequence[Span]) -> int:
    return sum(len(span.words) for span in spans if is_open_word(span))
