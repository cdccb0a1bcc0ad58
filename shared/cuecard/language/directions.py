"""Finds the phrases by which an LLM's echo of its `improvise` direction is recognised."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from cuecard.language.tokenizer import split_sentences, split_words

OPENING_WORD_COUNT = 3
# A direction may also hold facts for the LLM to repeat, so only its commands are matched.
_COMMAND_PATTERN = re.compile(
    r"\w+ (me|mi)\b|(say|tell|ask|reply|answer|respond|explain|describe|suggest|mention|give|"
    r"praise|greet|continue|retell|summari[sz]e|write|odgovori|reci|objasni) "
)
_LENGTH_PATTERN = re.compile(r"\b(in|with) (\w+ ){1,4}(sentences?|words)\b")


def extract_direction_phrases(direction: str) -> list[str]:
    """Return the opening words of each command in `direction`, and its limits on length."""
    phrases = []
    # The text after a colon is the content that the command refers to.
    for sentence in split_sentences(direction.partition(":")[0]):
        clauses = list(_iterate_clauses(sentence))
        phrases += [match[0] for clause in clauses if (match := _LENGTH_PATTERN.search(clause))]
        first = next((clause for clause in clauses if not _LENGTH_PATTERN.match(clause)), "")
        if _COMMAND_PATTERN.match(first):
            phrases.append(" ".join(first.split()[:OPENING_WORD_COUNT]))
    return phrases


def echoes_direction(text: str, phrases: Sequence[str]) -> bool:
    """Return whether a clause of `text` starts with one of `phrases`."""
    prefixes = tuple(f"{phrase} " for phrase in phrases)
    return bool(phrases) and any(
        f"{clause} ".startswith(prefixes) for clause in _iterate_clauses(text)
    )


def ends_with_partial_echo(text: str, phrases: Sequence[str]) -> bool:
    """Return whether the last clause of `text` is the first words of one of `phrases`."""
    clauses = list(_iterate_clauses(text)) if phrases else []
    return bool(clauses) and any(phrase.startswith(f"{clauses[-1]} ") for phrase in phrases)


def _iterate_clauses(text: str) -> Iterator[str]:
    for _, words in groupby(split_words(text), lambda word: word.clause):
        yield " ".join(word.text for word in words)
