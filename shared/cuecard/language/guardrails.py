"""Checks text against the constraints on LLM output and the safety word filter."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel, ConfigDict

from cuecard.language.answer_tagger import strip_article
from cuecard.language.directions import echoes_direction, ends_with_partial_echo
from cuecard.language.locale import FALLBACK_LANGUAGE, get_locales_with_fallback
from cuecard.language.number_parser import (
    AND_WORDS,
    merge_split_numbers,
    spell_ordinals,
    tokenize_with_numbers,
)
from cuecard.language.phrase_matcher import SUFFIX_WILDCARD, PhraseMatcher, get_phrase_matcher
from cuecard.language.tokenizer import Word

Violation = Literal["never_say", "unsuitable", "secret", "verdict", "length", "question"]
MIN_STEM_LETTERS = 4


class SafetyFilter(BaseModel):
    """Finds the listed unsuitable and distress phrases, in both user and agent text."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    language: str = FALLBACK_LANGUAGE
    add: list[str] = []
    """Phrases to match in addition to the locale's lists."""
    allow: list[str] = []
    """Phrases to remove from the locale's lists."""

    def find_phrase(self, text: str, kind: Literal["unsuitable", "distress"]) -> str | None:
        """Return the first phrase of `kind` in a user's `text`."""
        return self._find_listed_phrase(text, kind)

    def find_output_phrase(self, text: str) -> str | None:
        """Return the first phrase in `text` that the agent must not say."""
        return self._find_listed_phrase(text, "unsuitable", "unsuitable_output")

    def _find_listed_phrase(self, text: str, *list_names: str) -> str | None:
        locales = get_locales_with_fallback(self.language)
        phrases = [
            phrase for locale in locales for name in list_names for phrase in getattr(locale, name)
        ]
        harmless = [
            phrase for locale in locales for phrase in locale.harmless if phrase not in self.add
        ]
        active_phrases = [phrase for phrase in phrases if phrase not in self.allow] + self.add
        return self._build_matcher(active_phrases).find_first(
            text, unless_within=self._build_matcher(harmless)
        )

    def _build_matcher(self, phrases: list[str]) -> PhraseMatcher:
        """Return a matcher for `phrases`, which may also be typed without their apostrophes."""
        without_apostrophes = [phrase.replace("'", "") for phrase in phrases if "'" in phrase]
        return get_phrase_matcher((*phrases, *without_apostrophes), self.language)


class Guard(BaseModel):
    """The constraints on the LLM-generated part of one reply."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    language: str = FALLBACK_LANGUAGE
    never_say: list[str] = []
    screen: SafetyFilter | None = None
    secrets: list[str] = []
    """Words or numbers that the reply must not reveal."""
    verdicts: list[str] = []
    """Phrases that would judge an answer, or offer one."""
    directions: list[str] = []
    """Phrases of the LLM's own instruction, with which no clause may start."""
    only_numbers: list[str] | None = None
    """If set, the only numbers allowed. Any other could leak the answer or be a miscalculation."""
    no_questions: bool = False
    """The LLM must not ask a question, because the scenario's question follows."""
    max_words: int | None = None
    max_sentences: int | None = None

    @property
    def needs_sentences(self) -> bool:
        """Only whole sentences may be released, so that "the answer is 43" is never begun."""
        return bool(self.secrets or self.verdicts or self.no_questions)

    def find_violation(self, text: str) -> Violation | None:
        if self._get_matcher(self.never_say).find_first(text):
            return "never_say"
        if self.screen and self.screen.find_output_phrase(text):
            return "unsuitable"
        if any(reveals_secret(text, secret, self.language) for secret in self.secrets):
            return "secret"
        if self._get_matcher(self.verdicts).find_first(text) or self._has_other_number(text):
            return "verdict"
        return "verdict" if echoes_direction(text, self.directions) else None

    def ends_with_partial_match(self, text: str) -> bool:
        """Return whether `text` ends with the first words of a `never_say` phrase or direction."""
        if ends_with_partial_echo(text, self.directions):
            return True
        return self._get_matcher(self.never_say).ends_with_partial_match(text)

    def _get_matcher(self, phrases: list[str]) -> PhraseMatcher:
        return get_phrase_matcher(tuple(phrases), self.language)

    def _has_other_number(self, text: str) -> bool:
        if self.only_numbers is None:
            return False
        allowed = {"1", *self.only_numbers}  # As in "this one".
        return any(
            word.number is not None and word.text not in allowed
            for words in _tokenize_with_fallback(text, self.language)
            for word in words
        )


def reveals_secret(text: str, secret: str, language: str) -> bool:
    """Return whether `text` contains `secret`, even if inflected or spelled out."""
    parts = tokenize_with_numbers(secret, language)
    if not parts:
        return False
    numbers = [part.number for part in parts]
    if all(number is not None for number in numbers):
        digits = re.sub(r"\D", "", "".join(part.text for part in parts))
        value = abs(numbers[0]) if len(numbers) == 1 and numbers[0] else None
        return any(
            _contains_number(_tokenize_without_and(text, code), digits, value)
            or _contains_ordinal(text, value, code)
            for code in {language, FALLBACK_LANGUAGE}
        )
    secret = " ".join(strip_article(tuple(secret.lower().split()), language))
    # Match the stem, because many languages inflect a word's ending.
    stem = secret.rstrip("aeiou") if len(secret.rstrip("aeiou")) >= MIN_STEM_LETTERS - 1 else secret
    patterns = (secret, stem + SUFFIX_WILDCARD) if len(secret) >= MIN_STEM_LETTERS else (secret,)
    return get_phrase_matcher(patterns, language).find_first(text) is not None


def _tokenize_without_and(text: str, language: str) -> list[Word]:
    words = tokenize_with_numbers(text, language)
    return [word for word in words if word.text != AND_WORDS.get(language)]


def _contains_number(words: list[Word], digits: str, value: Fraction | None) -> bool:
    if value and any(
        word.number and abs(word.number) == value for word in (*words, *merge_split_numbers(words))
    ):
        return True
    runs = [""]  # Runs of consecutive numbers, as in "four, three" or "twelve thirty-four".
    for word in (word for word in words if word.text.strip() != "-"):
        word_digits = re.sub(r"\D", "", word.text) or ("0" if word.text == "oh" and runs[0] else "")
        extended_runs = [run + word_digits for run in runs if word_digits]
        runs = [run for run in extended_runs if digits.startswith(run)] + [""]
        if digits in runs:
            return True
    return False


def _contains_ordinal(text: str, value: Fraction | None, language: str) -> bool:
    # "First" and "second" are too common to count as revealing 1 or 2.
    has_ordinal = value and value.denominator == 1 and 2 < value < 10**9
    spelled = sorted(spell_ordinals(int(value or 0), language)) if has_ordinal else []
    return get_phrase_matcher(tuple(spelled), language).find_first(text) is not None


def _tokenize_with_fallback(text: str, language: str) -> Iterator[list[Word]]:
    return (tokenize_with_numbers(text, code) for code in {language, FALLBACK_LANGUAGE})
