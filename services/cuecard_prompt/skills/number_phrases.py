"""Reads a phrase that consists of exactly one number, with the answer grammar."""

import re
from fractions import Fraction

from cuecard.language.number_parser import get_number_grammar, tokenize_with_numbers
from cuecard.language.tokenizer import Word

_DIGITS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+")
_SPELLED_NUMBER = re.compile(r"(?:[a-z ]|\d{1,20}(?:[.,/]\d{1,20})*(?!\d))+")
_IMPLICIT_ONE = re.compile(r"^a (?=hundred|thousand|million|billion)")


def parse_number_phrase(phrase: str) -> Word | None:
    """Return the number that all of `phrase` spells, or None."""
    if _DIGITS.fullmatch(phrase):  # The tokenizer would split a long number.
        return Word(phrase, 0, Fraction(phrase.replace(",", "")))
    if not _SPELLED_NUMBER.fullmatch(phrase):  # The tokenizer would ignore other characters.
        return None
    words = tokenize_with_numbers(_IMPLICIT_ONE.sub("one ", phrase), "en")
    words = get_number_grammar("en").merge_expressions(words)
    return words[0] if len(words) == 1 and words[0].number is not None else None
