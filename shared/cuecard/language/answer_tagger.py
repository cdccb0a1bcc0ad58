"""Splits an utterance into labeled spans: candidate answers, and the words that modify them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from cuecard.language.locale import GrammarRole, PhraseCategory, get_locale
from cuecard.language.number_parser import tokenize_with_numbers
from cuecard.language.tokenizer import Word

AnswerKind = Literal["number", "choice", "word", "yes_no", "text"]
SpanLabel = Literal["candidate", "function_word", "unknown_word"] | PhraseCategory
type AnswerValue = str | Fraction
type Words = tuple[str, ...]

# Matches a non-speech annotation, such as "(coughs)".
_SOUND_ANNOTATION = re.compile(r"\([^\d()]{1,40}\)|\[[^\d\[\]]{1,40}]|\*[^\d*]{1,40}\*")
_REPEATED_LETTER = re.compile(r"(.)\1+")
_PHRASE_LABELS: dict[str, SpanLabel] = {label: label for label in get_args(PhraseCategory)}
_YES_NO = {"yes": "yes", "agrees": "yes", "no": "no", "disagrees": "no"}


class AnswerExpectation(BaseModel):
    """Describes the kind of answer that a question expects."""

    kind: AnswerKind
    language: str
    question: str = ""
    choices: dict[str, list[str]] = {}
    """Each choice, with its synonyms."""
    phrases: dict[PhraseCategory, list[str]] = {}
    """The scenario's additions to the locale's phrases."""


class Span(NamedTuple):
    """A run of words with one label."""

    label: SpanLabel
    words: Words
    clause: int
    value: AnswerValue | None = None
    """The value of a candidate answer, or None for any other span."""
    is_tentative: bool = False
    """The candidate often means something else, such as "right" or "first"."""
    roles: frozenset[PhraseCategory | GrammarRole] = frozenset()
    """Every list that has these words. `label` is only the first."""
    is_guess: bool = False
    """The candidate is made of unknown words, which `expect: word` takes as an answer."""
    may_continue: bool = False
    """The candidate may be the start of a longer one, as "ten" is of "ten thirty"."""


class PhraseTable[T]:
    """Finds the longest of its keys that starts at a word, within that word's clause."""

    def __init__(self, entries: Mapping[Words, T]) -> None:
        self.entries = entries
        self._prefixes = {key[:length] for key in entries for length in range(1, len(key) + 1)}

    def find_longest(
        self, words: Sequence[Word], index: int, infixes: Collection[str] = ()
    ) -> tuple[int, T] | None:
        """Return the word count and the value of the longest key at `index`.

        One of `infixes` may come between two words of the key.
        """
        match = None
        key: Words = ()
        may_skip = False
        for end in range(index, len(words)):
            word = words[end]
            if word.clause != words[index].clause:
                break
            if (*key, word.text) in self._prefixes:
                key, may_skip = (*key, word.text), True
                match = (end + 1 - index, self.entries[key]) if key in self.entries else match
            elif may_skip and word.text in infixes:
                may_skip = False
            else:
                break
        return match


type Lexicon = PhraseTable[list[PhraseCategory | GrammarRole]]


def normalize_words(text: str, language: str) -> Words:
    """Return the folded words of `text`, with numbers in digits, for use as a lookup key."""
    return tuple(word.text for word in tokenize_with_numbers(text, language))


def strip_article(words: Words, language: str) -> Words:
    return (
        words[1:] if words[1:] and words[0] in get_locale(language).phrases["articles"] else words
    )


def remove_sound_annotations(text: str) -> str:
    return _SOUND_ANNOTATION.sub(",", text)


def tag_spans(text: str, expectation: AnswerExpectation) -> list[Span]:
    """Tag the listed phrases, and the choices in their exact words, with no answer grammar."""
    language = expectation.language
    words = tokenize_with_numbers(remove_sound_annotations(text), language)
    choices = _index_exact_choices(tuple(expectation.choices), language)
    question_words = set(normalize_words(expectation.question, language))

    def match_choice(index: int) -> Span | None:
        match = choices.find_longest(words, index)
        return match and build_candidate(words, index, *match)

    return [
        span._replace(label="filler")
        if span.label == "unknown_word" and span.words[0] in question_words
        else span
        for span in iterate_spans(words, get_lexicon(expectation), match_choice)
    ]


def build_candidate(words: Sequence[Word], index: int, length: int, value: AnswerValue) -> Span:
    texts = tuple(word.text for word in words[index : index + length])
    return Span("candidate", texts, words[index].clause, value)


def iterate_spans(
    words: Sequence[Word], lexicon: Lexicon, match_candidate: Callable[[int], Span | None]
) -> Iterator[Span]:
    """Yield the longest match at each index. A candidate wins over a phrase of equal length."""
    index = 0
    while index < len(words):
        word = words[index]
        length, roles = lexicon.find_longest(words, index) or (
            1,
            lexicon.entries.get(_collapse_repeated_letters((word.text,)), []),
        )
        span = match_candidate(index)
        if span is None or len(span.words) < length:
            end = index + length
            is_clause_end = end == len(words) or words[end].clause != word.clause
            phrase = tuple(other.text for other in words[index:end])
            span = _label_phrase(phrase, word.clause, roles, is_clause_end=is_clause_end)
        elif len(span.words) == length and roles:
            is_common = span.is_tentative or "articles" in roles or "filler" in roles
            span = span._replace(is_tentative=is_common, roles=frozenset(roles))
        index += len(span.words)
        yield span


def get_lexicon(expectation: AnswerExpectation, *, with_grammar: bool = False) -> Lexicon:
    custom_phrases = tuple(
        (category, tuple(phrases)) for category, phrases in expectation.phrases.items()
    )
    is_yes_no = expectation.kind == "yes_no"
    return _build_lexicon(expectation.language, custom_phrases, is_yes_no, with_grammar)


def _label_phrase(
    phrase: Words, clause: int, roles: list[PhraseCategory | GrammarRole], *, is_clause_end: bool
) -> Span:
    if not roles:
        return Span("negates" if phrase[0].endswith("n't") else "unknown_word", phrase, clause)
    label = _PHRASE_LABELS.get(roles[0], "function_word")
    span = Span(label, phrase, clause, roles=frozenset(roles))
    if label in _YES_NO:
        is_tentative = label not in ("yes", "no")
        return span._replace(label="candidate", value=_YES_NO[label], is_tentative=is_tentative)
    if "retracts" in roles and "negates" in roles:
        # Croatian "ne" retracts what precedes it, or negates what follows.
        return span._replace(label="retracts" if is_clause_end else "qualifies")
    return span


def _collapse_repeated_letters(words: Words) -> Words:
    """Return a key that is equal for "hm" and "hmmm", and differs from any phrase's key."""
    return ("~", *(_REPEATED_LETTER.sub(r"\1", word) for word in words))


@lru_cache(128)
def _index_exact_choices(choices: Words, language: str) -> PhraseTable[str]:
    by_name = {normalize_words(choice, language): choice for choice in choices}
    without_articles = {strip_article(words, language): choice for words, choice in by_name.items()}
    return PhraseTable(without_articles | by_name)


@lru_cache(128)
def _build_lexicon(
    language: str,
    custom_phrases: tuple[tuple[PhraseCategory, Words], ...],
    is_yes_no: bool,
    with_grammar: bool,
) -> Lexicon:
    entries: dict[Words, list[PhraseCategory | GrammarRole]] = {
        ("-",): ["qualifies"],
        ("- ",): ["qualifies"],
    }
    locale = get_locale(language)
    lists: list[tuple[PhraseCategory | GrammarRole, Sequence[str]]] = [
        *custom_phrases,
        *locale.phrases.items(),
        *(locale.grammar.items() if with_grammar else ()),
    ]
    for role, phrases in lists:
        if is_yes_no or role not in _YES_NO:
            for phrase in phrases:
                for words in _normalize_spellings(phrase, language):
                    entries.setdefault(words, []).append(role)
                    if role in ("hesitates", "yes", "no"):
                        entries.setdefault(_collapse_repeated_letters(words), [role])
    return PhraseTable(entries)


@lru_cache(4096)
def _normalize_spellings(phrase: str, language: str) -> set[Words]:
    return {normalize_words(spelling, language) for spelling in {phrase, phrase.replace("'", "")}}
