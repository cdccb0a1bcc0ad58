"""Labels each span of an utterance with its function in an answer to one question."""

import re
from collections.abc import Collection
from fractions import Fraction
from itertools import groupby

from cuecard.language.answer_tagger import (
    AnswerValue,
    Span,
    build_candidate,
    iterate_spans,
    normalize_words,
    remove_sound_annotations,
)
from cuecard.language.answers.clock_times import remove_period_dots
from cuecard.language.answers.number_reader import is_unconverted, read_number, tokenize_numbers
from cuecard.language.answers.question import Question
from cuecard.language.answers.short_answers import tag_short_answers
from cuecard.language.answers.spans import (
    NO_SPAN,
    has_role,
    iterate_neighbors,
)

_NEUTRAL_ROLES = {
    "function_words", "requests", "decisions", "subjects", "hedges", "doubts", "reasons",
    "conclusions", "contrasts", "thanks", "approvals",
}  # fmt: skip
_ROLES_BY_KIND = {
    "number": {"measures", "equals"},
    "choice": {"selectors"},
    "word": {"selectors", "prepositions"},
    "yes_no": set(),
}
MAX_NAME_WORDS = 3
MAX_NAME_SEARCH_CHARACTERS = 200
# Matches the "six-" of "six- sixteen".
_FALSE_START = re.compile(r"\b([a-z]{1,12})(?:-|\.\.\.|…) ?(?=\1[a-z])", re.IGNORECASE)
_ELONGATED_WORD = re.compile(r"\b([a-z]{0,12}?)([a-z])\2{2,}([a-z]{0,12})\b", re.IGNORECASE)


def tag_answer(
    text: str, question: Question, correct_answers: Collection[AnswerValue]
) -> list[Span]:
    text = _FALSE_START.sub("", remove_period_dots(remove_sound_annotations(text)))
    text = _ELONGATED_WORD.sub(lambda match: _shorten_word(match, question), text)
    spans = _match_spans(text, question, correct_answers)
    is_graded = bool(correct_answers)
    spans = [
        _relabel_span(previous, span, following, question, is_graded=is_graded)
        for previous, span, following in iterate_neighbors(spans)
    ]
    if question.kind == "word":
        return _tag_guesses(spans, text, question)
    if question.kind == "yes_no":
        return tag_short_answers(spans, question)
    return _merge_halves(spans) if question.kind == "number" else spans


def _shorten_word(match: re.Match[str], question: Question) -> str:
    """Return the known word that `match` elongates, as "fiiive" does "five", or else `match`."""
    prefix, letter, suffix = match.groups()
    for spelling in (prefix + letter + suffix, prefix + letter * 2 + suffix):
        words = normalize_words(spelling, question.language)
        is_known = words in question.lexicon.entries or all(map(question.has_word, words))
        if (prefix or suffix) and (is_known or words[0].isdecimal()):
            return spelling
    return match[0]


def _match_spans(
    text: str, question: Question, correct_answers: Collection[AnswerValue]
) -> list[Span]:
    is_number = question.kind == "number"
    choices = question.choices
    words = (
        tokenize_numbers(text, question, correct_answers)
        if is_number
        else choices.tokenize_text(text)
    )
    stems = choices.stem_words(words) if question.choice_names else None

    def match_candidate(index: int) -> Span | None:
        word = words[index]
        if stems and (span := choices.match_choice(words, stems, index)):
            is_pronoun = span.words == ("1",) and not is_number  # "The blue one".
            return span._replace(is_tentative=True) if is_pronoun else span
        if is_number and word.number is not None and is_unconverted(word, question):
            return Span("filler", (word.text,), word.clause)
        if is_number and (value := read_number(word, question, correct_answers)) is not None:
            return build_candidate(words, index, 1, value)._replace(
                is_tentative=word.form == "ordinal", may_continue=word.form == "digits"
            )
        return None

    return list(iterate_spans(words, question.lexicon, match_candidate))


def _relabel_span(
    previous: Span, span: Span, following: Span, question: Question, *, is_graded: bool
) -> Span:
    """Resolve a span whose function depends on the question, or on the spans beside it."""
    if span.label == "candidate":
        return span
    roles, kind = span.roles, question.kind
    is_clause_end = following.clause != span.clause
    follows_candidate = previous.label == "candidate" and previous.clause == span.clause
    if kind == "number":
        if "zero" in roles:
            return span._replace(label="candidate", value=Fraction(0), is_tentative=True)
        if (
            "alone" in roles
            and not is_graded
            and question.has_phrase(question.locale.questions.party)
        ):
            return span._replace(label="candidate", value=Fraction(1), is_tentative=True)
        if (
            follows_candidate
            and question.is_other_unit(span.words[0])
            and "equals" not in following.roles
        ):
            return span._replace(label="unknown_word")
        if following.label == "candidate" and not is_clause_end and question.is_number_label(span):
            return span  # "Year five" is not five years, and "table four" is not four people.
        is_unit = question.accepts_unit(span.words[0]) and not is_graded
        if is_unit and (follows_candidate or question.accepts_unit("".join(previous.words))):
            return span._replace(label="filler")
        # "Three more" answers "How many more?"
        is_counted = follows_candidate and span.words == (question.counted_word,)
        if is_counted and (is_clause_end or following.label != "candidate"):
            return span._replace(label="filler")
    if (
        kind == "choice"
        and question.choices.has_numbers
        and span.label == "unknown_word"
        and span.words[0][0].isdecimal()
    ):
        return span._replace(label="qualifies")  # "Tuesday at 5" is not "Tuesday at 2".
    is_quantity = span.words[0].isdecimal() and len(span.words) == 1 and not is_clause_end
    may_count = kind == "word" or (kind == "choice" and not is_graded)
    if may_count and is_quantity and following.label == "candidate":
        return span._replace(label="function_word")  # "Two teas".
    if kind == "yes_no" and span.words == ("1",) and not question.numbers:
        return span._replace(label="function_word")  # "Yes, I'd like one".
    if (
        "revisions" in roles
        and previous.label == following.label == "candidate"
        and not follows_candidate
    ):
        return span._replace(label="restarts")  # "Nine, well, ten".
    if kind == "yes_no" and _is_interjection(previous, span, following):
        return span._replace(label="hesitates")
    if "exclusions" in roles and not (span.label == "help" and is_clause_end):
        return span._replace(label="negates")
    if "comparisons" in roles and previous.words and question.has_word(previous.words[-1]):
        return span._replace(label="negates")  # "Bigger than seven" rules out seven.
    if span.label == "unknown_word" or (
        span.label == "function_word" and not _is_neutral(span, question, is_graded=is_graded)
    ):
        # "Mouses" is a wrong answer to "What is the plural of mouse?"
        is_exact = question.choices.tests_inflection
        is_known = all(
            map(question.words.__contains__ if is_exact else question.has_word, span.words)
        )
        return span._replace(label="filler" if is_known else "unknown_word")
    return span


def _is_interjection(previous: Span, span: Span, following: Span) -> bool:
    """Return whether `span` is one unknown word before an opening yes or no: "heavens no"."""
    is_opening = previous is NO_SPAN or previous.label == "hesitates"
    is_unknown = span.label == "unknown_word" and span.words[0].isalpha()
    return (
        is_opening
        and is_unknown
        and span.clause == following.clause
        and has_role([following], "yes", "no")
    )


def _is_neutral(span: Span, question: Question, *, is_graded: bool) -> bool:
    """Return whether a function word leaves the meaning of an answer to `question` as it is."""
    roles, kind = span.roles, question.kind
    if "third_person" in roles:  # "He is seven" does not answer "How old are you?"
        return is_graded or not question.has_phrase(question.locale.questions.addressee)
    if "tenses" in roles:  # Nor does "I'll be seven".
        return not question.has_phrase(question.locale.questions.age)
    return not roles.isdisjoint(_NEUTRAL_ROLES) or not roles.isdisjoint(_ROLES_BY_KIND[kind])


def _merge_halves(spans: list[Span]) -> list[Span]:
    """Add a half for a scenario's own `halves` phrase. The number grammar knows the locale's."""
    merged: list[Span] = []
    for span in spans:
        value = merged[-1].value if merged and merged[-1].clause == span.clause else None
        if span.label == "halves" and isinstance(value, Fraction) and value >= 0:
            merged[-1] = merged[-1]._replace(value=value + Fraction(1, 2))
        else:
            merged.append(span)
    return merged


def _tag_guesses(spans: list[Span], text: str, question: Question) -> list[Span]:
    """Tag a short run of unknown words as a candidate. A longer one is conversation."""
    max_words = max((len(choice.split()) for choice in question.choice_names), default=1)
    tagged: list[Span] = []
    for (label, clause), group in groupby(spans, lambda span: (span.label, span.clause)):
        run = list(group)
        if label == "unknown_word" and len(run) <= max(max_words, MAX_NAME_WORDS):
            words = tuple(word for span in run for word in span.words)
            follows_article = bool(tagged) and tagged[-1].label == "articles" and len(run) == 2
            is_name = " ".join(words).title() in text[:MAX_NAME_SEARCH_CHARACTERS]
            is_formula = len({word.isdecimal() for word in words}) > 1  # "CO2" may be correct.
            is_command = " ".join(words) in question.locale.whole or has_role(run, "deictics")
            is_short = len(run) <= max_words or follows_article or is_name
            if is_short and not (is_formula or is_command):
                run = [Span("candidate", words, clause, " ".join(words), is_guess=True)]
        tagged += run
    return tagged
