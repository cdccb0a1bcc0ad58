"""Matches a list of phrases against text, on word boundaries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from cuecard.language.number_parser import tokenize_with_numbers
from cuecard.language.tokenizer import fold_text, split_words

SUFFIX_WILDCARD = "*"
MIN_SPELLED_OUT_LETTERS = 3
type Tokens = tuple[str, ...]


class _Phrase(NamedTuple):
    pattern: str
    words: Tokens


class PhraseMatcher:
    """Matches phrases, their plurals, and any suffix of a pattern that ends with `*`."""

    def __init__(self, patterns: Sequence[str], language: str) -> None:
        self._language = language
        self._by_initial: dict[str, list[_Phrase]] = {}
        self._by_letters: dict[str, str] = {}
        for pattern in patterns:
            variants = _tokenize_variants(pattern.removesuffix(SUFFIX_WILDCARD), language)
            for words in filter(None, variants):
                self._by_initial.setdefault(words[0][0], []).append(_Phrase(pattern, words))
                letters = "".join(words)
                if len(letters) >= MIN_SPELLED_OUT_LETTERS and not letters.isdecimal():
                    self._by_letters[letters] = pattern

    def find_first(self, text: str, unless_within: PhraseMatcher | None = None) -> str | None:
        """Return the first pattern in `text`, ignoring one inside a match of `unless_within`."""
        for words in self._tokenize_input(text):
            for pattern, match_range in self._find_matches(words):
                exempt_matches = unless_within._find_matches(words) if unless_within else ()
                if not any(set(match_range) <= set(exempt) for _, exempt in exempt_matches):
                    return pattern
            runs = _join_spelled_runs(words)
            for run in (run for run in runs if len(run) >= MIN_SPELLED_OUT_LETTERS):
                for letters, pattern in self._by_letters.items():
                    if letters in run:
                        return pattern
        return None

    def remove_matches(self, text: str) -> str:
        """Return the words of `text` outside any match, or `text` itself if there is no match."""
        words = tuple(word.text for word in split_words(text)) if self._by_initial else ()
        matched = {index for _, match_range in self._find_matches(words) for index in match_range}
        other_words = (word for index, word in enumerate(words) if index not in matched)
        return " ".join(other_words) if matched else text

    def ends_with_partial_match(self, text: str) -> bool:
        """Return whether `text` ends with the beginning of a phrase."""
        for words in self._tokenize_input(text):
            for index, phrase in self._find_candidates(words):
                if phrase.words[: len(words) - index] == words[index:] != phrase.words:
                    return True
            if words and len(words[-1]) == 1 and words[-1].isalpha():  # It may be spelled out.
                return True
        return False

    def _tokenize_input(self, text: str) -> set[Tokens]:
        """Tokenize `text` with and without `*`, which may be an operator or only emphasis."""
        variants = {text, text.replace("*", " ")} if self._by_initial else ()
        return {
            words for variant in variants for words in _tokenize_variants(variant, self._language)
        }

    def _find_matches(self, words: Tokens) -> Iterator[tuple[str, range]]:
        for index, phrase in self._find_candidates(words):
            if _is_match(phrase, words[index : index + len(phrase.words)]):
                yield phrase.pattern, range(index, index + len(phrase.words))

    def _find_candidates(self, words: Tokens) -> Iterator[tuple[int, _Phrase]]:
        for index, word in enumerate(words):
            for phrase in self._by_initial.get(word[0], ()):
                if word.startswith(phrase.words[0][:-1]):
                    yield index, phrase


@lru_cache(512)
def get_phrase_matcher(patterns: tuple[str, ...], language: str) -> PhraseMatcher:
    return PhraseMatcher(patterns, language)


def contains_exact_phrase(words: Iterable[str], patterns: Iterable[str]) -> bool:
    """Match whole words and `*`, but no plurals, by which "is" would match "i"."""
    padded_text = f" {' '.join(words)} "
    return any(
        f" {fold_text(pattern)} ".removesuffix(f"{SUFFIX_WILDCARD} ") in padded_text
        for pattern in patterns
    )


def _is_match(phrase: _Phrase, words: Tokens) -> bool:
    *first, last = phrase.words
    if len(words) < len(phrase.words) or list(words[:-1]) != first:
        return False
    if phrase.pattern.endswith(SUFFIX_WILDCARD) and words[-1].startswith(last):
        return True
    plural = re.sub("y$", "ies", re.sub("(s|x|z|ch|sh|o)$", r"\1es", last))
    return words[-1] in (last, f"{last}s", f"{last}'s", plural)


def _join_spelled_runs(words: Tokens) -> list[str]:
    """Join each run of single letters, so that "s-p-e-l-t" becomes "spelt"."""
    runs = groupby(words, lambda word: word.isascii() and (len(word) == 1 or word.isdecimal()))
    return ["".join(run) for is_spelled, run in runs if is_spelled]


def _tokenize_variants(text: str, language: str) -> set[Tokens]:
    """Tokenize `text` both as written and with its numbers in digits."""
    tokenizations = (split_words(text), tokenize_with_numbers(text, language))
    return {
        tuple(word.text for word in words if word.text[0] != "-" or word.number)
        for words in tokenizations
    }
