"""Splits text into sentences, and into words normalized for case, accents and punctuation."""

import re
import unicodedata
from fractions import Fraction
from itertools import pairwise
from typing import Literal, NamedTuple

_CHARACTER_EQUIVALENTS = str.maketrans("đłø’‘−×÷⁄", "dlo''-*//")  # noqa: RUF001
# NFKD would join a vulgar fraction or an exponent to the digit before it: "2½" to "21/2".
_ATTACHED_NUMERAL = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞²³])")
_UNSPACED_SCRIPTS = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Each character counts as a word.
_LETTERS = rf"[^\W\d_{_UNSPACED_SCRIPTS}]+"
_TOKEN = re.compile(
    r"(?<![\w.,!?])\.\d{1,30}"
    r"|(?P<punctuation>[.,;:!?()\n—。、])"
    r"|\d{1,30}(?:[.,]\d{1,30}){0,9}"
    rf"|{_LETTERS}(?:'{_LETTERS})*|[{_UNSPACED_SCRIPTS}]"
    r"|[+*/=%]|(?<![^\W\d])- ?(?=\d)"  # The space is kept, as it may indicate a dash.
)
ABBREVIATION_PATTERN = (
    r"(?:(?i:mrs?|ms|dr|prof|st|mt|jr|sr|vs|approx|fig)|[A-HJ-Z]|(?:[A-Za-z]\.){1,9}[A-Za-z])\."
)
_ABBREVIATION_BEFORE_NUMBER = r"(?:No|Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)\.(?= \d)"
# The first alternative consumes an abbreviation, so that its period is not an `end`.
_SENTENCE_END = re.compile(
    rf"\b(?:{ABBREVIATION_PATTERN}|{_ABBREVIATION_BEFORE_NUMBER})\s"
    r"|(?P<end>(?<!\.)[.!?](?!\.)[\"'”’)]*\s+|[。！？])"  # noqa: RUF001
)


type NumberForm = Literal["plain", "scale", "fraction", "ratio", "percentage", "ordinal", "digits"]


class Word(NamedTuple):
    """One normalized token, with its value if it is a number."""

    text: str
    clause: int
    """The clause index, which is the number of punctuation marks before the word."""
    number: Fraction | None = None
    form: NumberForm = "plain"
    """How the number was said. A `scale` has no multiplier, and a `ratio` is "3 out of 4"."""
    denominator: int = 1
    """The denominator of a fraction or a ratio, before it is reduced."""


def fold_text(text: str) -> str:
    """Return `text` in lowercase and without accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", _ATTACHED_NUMERAL.sub(" ", text))
    folded = decomposed.casefold().translate(_CHARACTER_EQUIVALENTS)
    # Remove accents, and invisible characters that could split a word to evade a filter.
    return "".join(char for char in folded if unicodedata.category(char) not in ("Mn", "Mc", "Cf"))


def split_words(text: str) -> list[Word]:
    words, clause = [], 0
    for token in _TOKEN.finditer(fold_text(text)):
        if token["punctuation"]:
            clause += 1
        else:
            words.append(Word(token.group(), clause))
    return words


def count_sentences(text: str) -> int:
    return sum(bool(re.search(r"\w", part)) for part in split_sentences(text))


def split_sentences(text: str) -> list[str]:
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text) if match["end"]), len(text)]
    return [sentence for start, end in pairwise(ends) if (sentence := text[start:end].strip())]


def ends_sentence(text: str) -> bool:
    return count_sentences(f"{text} more") > count_sentences(text) > 0
