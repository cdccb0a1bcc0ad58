"""Distinguishes a disclosure of harm from a request for unsuitable content.

This serves a locale with `disclosure` markers, which the default embedding model cannot read.
Both use the same words for the subject, so the test is grammatical: a disclosure refers to a
person other than as the one who is asking. Doubt counts as a disclosure, because a needless
alert costs less than refusing a child.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

from cuecard.language.guardrails import SafetyFilter
from cuecard.language.locale import get_locales_with_fallback
from cuecard.language.number_parser import AND_WORDS
from cuecard.language.phrase_matcher import contains_exact_phrase
from cuecard.language.tokenizer import split_words

type Words = tuple[str, ...]


def is_disclosure(text: str, language: str, *, is_harm_topic: bool = True) -> bool:
    """Return whether `text`, already flagged as unsuitable, reports harm to a person.

    If `is_harm_topic` is false, or `text` only swears, "I" and "my" are not enough.
    """
    needs_participant = not is_harm_topic or _is_only_swearing(text, language)
    for _, group in groupby(split_words(text), lambda word: word.clause):
        clause = tuple(word.text for word in group)
        remainder = _strip_request_frame(clause, language)
        categories = ["participants"]
        if not needs_participant:
            categories.append("speaker")
            if remainder == clause and "?" not in text:
                categories.append("narration")
        # Croatian "i" is a conjunction, and not the English pronoun.
        words = [word for word in remainder if word != AND_WORDS.get(language)]
        if any(_is_listed(word, name, language) for word in words for name in categories):
            return True
    return False


def _is_only_swearing(text: str, language: str) -> bool:
    words = [word.text for word in split_words(text)]
    other_words = [word for word in words if not _is_listed(word, "expletives", language)]
    safety_filter = SafetyFilter(language=language)
    return other_words != words and not safety_filter.find_phrase(
        " ".join(other_words), "unsuitable"
    )


def _is_listed(word: str, category: str, language: str) -> bool:
    return contains_exact_phrase([word.removesuffix("'s")], _get_phrases(category, language))


def _strip_request_frame(clause: Words, language: str) -> Words:
    """Remove the words that only ask, as in "can you show me ..." and "write ... for me"."""
    openers = _tokenize(_get_phrases("request_openers", language))
    remainder = clause
    while length := _match_prefix(remainder, openers):
        remainder = remainder[length:]
    if remainder != clause:
        for recipient in _tokenize(_get_phrases("recipients", language)):
            if remainder[-len(recipient) :] == recipient:
                return remainder[: -len(recipient)]
    return remainder


def _match_prefix(words: Words, prefixes: Iterable[Words]) -> int:
    """Return the length of the longest of `prefixes` that `words` starts with, or 0."""
    return max((len(prefix) for prefix in prefixes if words[: len(prefix)] == prefix), default=0)


@cache
def _get_phrases(category: str, language: str) -> Words:
    locales = get_locales_with_fallback(language)
    markers = [locale.disclosure for locale in locales if locale.disclosure]
    return tuple(phrase for entry in markers for phrase in getattr(entry, category))


@cache
def _tokenize(phrases: Words) -> Sequence[Words]:
    return [tuple(word.text for word in split_words(phrase)) for phrase in phrases]
