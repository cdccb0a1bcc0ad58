"""Parses numbers in digits, or spelled out in any language that has Unicode spell-out rules."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import NoRuleForNumberError

from cuecard.language.arithmetic import format_number
from cuecard.language.locale import SUPPORTED_LANGUAGES, get_locale
from cuecard.language.number_expressions import NumberGrammar, apply_scale, merge_addends
from cuecard.language.tokenizer import NumberForm, Word, fold_text, split_words

MAX_NUMBER_WORDS = 14
MAX_DECIMAL_CHARACTERS = 60
_ORDINAL_VALUES = (*range(1, 21), *range(30, 101, 10), 1000)
DECIMAL_POINT_LANGUAGES = ("en", "he", "hi", "ja", "ko", "th", "zh")
# These are common in speech, but missing from Unicode's rules.
AND_WORDS = {"en": "and", "hr": "i"}
_ALTERNATIVE_SPELLINGS = {
    "en": {"nought": 0, "naught": 0, "fourty": 40, "ninty": 90},
    "hr": {"ništica": 0, "dvjesta": 200, "dvjesto": 200, "tristo": 300, "četiristo": 400},
}


@dataclass(frozen=True)
class _NumberLexicon:
    """Maps spellings to values. Keys have no spaces, as spacing varies by language and typist."""

    small: dict[str, int]
    scales: dict[str, int]
    prefixes: frozenset[str]
    and_word: str
    minus: tuple[str, ...]
    point: str
    zeros: tuple[str, ...]
    """Words that mean zero only among digits, such as "oh"."""

    def parse_integer(self, letters: str) -> int | None:
        if letters in self.small:
            return self.small[letters]
        for name, scale in self.scales.items():
            before, separator, after = letters.partition(name)
            if separator:
                # French drops the s of "quatre-vingts" before "mille".
                multiplier = self.small.get(before, self.small.get(f"{before}s")) if before else 1
                remainder = self.parse_integer(after.removeprefix(self.and_word)) if after else 0
                if multiplier and remainder is not None and remainder < scale:
                    return multiplier * scale + remainder
        return None


def tokenize_with_numbers(text: str, language: str) -> list[Word]:
    """Split `text` into words, merging each number into one word that is written in digits."""
    lexicon = _build_lexicon(language)
    words = [part for word in split_words(text) for part in _parse_digits(word, language)]
    merged: list[Word] = []
    index = 0
    while index < len(words):
        is_decimal = bool(merged) and (merged[-1].text == lexicon.point or "." in merged[-1].text)
        word, index = _parse_spelled_number(words, index, lexicon, is_decimal=is_decimal)
        _append_word(merged, word, lexicon)
    return merged


def _parse_digits(word: Word, language: str) -> list[Word]:
    if word.text[0] == ".":
        return [Word(f"0{word.text}", word.clause, Fraction(word.text))]
    if not word.text[0].isdecimal():
        return [word]
    text = word.text
    if language not in DECIMAL_POINT_LANGUAGES:
        text = text.translate(str.maketrans(",.", ".,"))
    if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    elif language not in DECIMAL_POINT_LANGUAGES:
        text = text.replace(",", ".")
    parts = re.findall(r"\d+(?:\.\d+)?", text)
    return [Word(part, word.clause, Fraction(part)) for part in parts]


def _parse_spelled_number(
    words: Sequence[Word], index: int, lexicon: _NumberLexicon, *, is_decimal: bool
) -> tuple[Word, int]:
    """Return the longest number at `index`, or else the word there, and the next index.

    If `is_decimal`, a scale is left for the whole number, as in "two point five million".
    """
    first = words[index]
    result, letters = (first, index + 1), ""
    if is_decimal and first.text in lexicon.zeros:
        is_before_number = any(
            word.text.isdecimal() or word.text in lexicon.zeros or word.text in lexicon.small
            for word in words[index + 1 : index + 2]
        )
        return (Word("0", first.clause, Fraction(0)) if is_before_number else first), index + 1
    if first.text[:2] in lexicon.prefixes:
        is_scale = first.text in lexicon.scales
        for end, word in enumerate(words[index : index + MAX_NUMBER_WORDS], index + 1):
            if word.clause != first.clause or (
                is_decimal and not is_scale and word.text in lexicon.scales
            ):
                break
            letters += word.text
            if (value := lexicon.parse_integer(letters)) is not None:
                form: NumberForm = "scale" if is_scale else "plain"
                result = Word(str(value), first.clause, Fraction(value), form), end
    return result


def _append_word(words: list[Word], word: Word, lexicon: _NumberLexicon) -> None:
    """Append `word`, merging a number with a preceding sign, multiplier, point or slash."""
    same_clause = [earlier for earlier in words[-2:] if earlier.clause == word.clause]
    earlier, last = [Word("", 0), Word("", 0), *same_clause][-2:]
    if word.number is not None:
        if word.form == "scale" and last.number and abs(last.number) < 1000:
            product = apply_scale(last.number, word.number)
            words[-1] = last._replace(text=format_number(product), number=product)
            return
        if last.text in lexicon.minus and earlier.number is None:
            words[-1] = Word(f"-{word.text}", word.clause, -word.number)
            return
        if word.text.isdecimal() and "." in last.text and last.form == "plain" and word.number < 10:
            digits = (last.text + word.text)[:MAX_DECIMAL_CHARACTERS]
            words[-1] = Word(digits, word.clause, Fraction(digits))
            return
        if word.text.isdecimal() and last.text == lexicon.point:
            has_integer_part = earlier.number is not None and earlier.text.lstrip("-").isdecimal()
            digits = f"{earlier.text if has_integer_part else 0}.{word.text}"
            words[-1 - has_integer_part :] = [Word(digits, word.clause, Fraction(digits))]
            return
        is_simple = earlier.form != "fraction"  # Not "1/2/2030".
        if last.text == "/" and is_simple and earlier.number is not None and word.number:
            quotient = earlier.number / word.number
            text = format_number(quotient)
            words[-2:] = [Word(text, word.clause, quotient, "fraction", int(word.number))]
            return
    words.append(word)


def merge_split_numbers(words: Sequence[Word]) -> list[Word]:
    """Return every number that several of `words` may form, in any supported language.

    A guard needs each reading: "75 percent" is both 75 and 0.75, and "forty… three" is 43.
    """
    readings = merge_addends(words)
    for grammar in map(get_number_grammar, SUPPORTED_LANGUAGES):
        merged = grammar.merge_expressions(words)
        readings += [*merged, *grammar.join_digits(merged, needs_marker=True)]
        readings += [
            word._replace(number=word.number / 100)
            for word in merged
            if word.form == "percentage" and word.number
        ]
    return [word for word in readings if word.form != "ordinal"]


@cache
def get_number_grammar(language: str) -> NumberGrammar:
    ordinals = {
        fold_text(name): value
        for value in _ORDINAL_VALUES
        for name in spell_ordinals(value, language)
    }
    # Only the last word of "one hundredth" is the ordinal.
    ordinals = {name.split()[-1]: value for name, value in ordinals.items()}
    return NumberGrammar(get_locale(language).numbers, ordinals, AND_WORDS.get(language, ""))


def spell_ordinals(number: int, language: str) -> set[str]:
    with suppress(NoRuleForNumberError, ValueError):
        spelled = _get_engine(language).format_number(number, FormatPurpose.ORDINAL)
        return set(spelled.text_by_ruleset.values())
    return set()


@lru_cache(32)
def _get_engine(language: str) -> RbnfEngine:
    is_supported = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language if is_supported else "en")


@lru_cache(32)
def _build_lexicon(language: str) -> _NumberLexicon:
    engine = _get_engine(language)
    and_word = AND_WORDS.get(language, "")

    def spell_number(number: float) -> list[list[str]]:
        texts = set(engine.format_number(number).text_by_ruleset.values())
        return [[word.text for word in split_words(text)] for text in sorted(texts)]

    small = {
        split_words(name)[0].text: value
        for name, value in _ALTERNATIVE_SPELLINGS.get(language, {}).items()
    }
    for number in range(1000):
        for form in spell_number(number):
            without_and = "".join(word for word in form if word != and_word)
            small["".join(form)] = small[without_and] = number
    units = {name: value for name, value in small.items() if 0 < value < 100}
    hundreds = {name: value for name, value in small.items() if value and value % 100 == 0}
    for name, value in list(hundreds.items()):
        hundreds |= {name.removeprefix(one): value for one in units if units[one] == 1}
    small |= hundreds
    for hundred, value in hundreds.items():
        for separator in {"", and_word}:
            small |= {hundred + separator + name: value + unit for name, unit in units.items()}

    scales = {}
    for scale in (10**9, 10**6, 1000):
        for multiplier in (2, 5, 1):
            counts = [name for name, value in units.items() if value == multiplier]
            for spelled in map("".join, spell_number(multiplier * scale)):
                scales[min((spelled.removeprefix(count) for count in counts), key=len)] = scale
    scales |= {"hundred": 100} if language == "en" else {}  # As in "twelve hundred".
    minus, point = spell_number(-1)[0][0], [*spell_number(1.5)[0], ""][1]
    prefixes = frozenset(name[:length] for name in (*small, *scales) for length in (1, 2))
    signs, zeros = ("-", "negative", minus), tuple(get_locale(language).numbers.zeros)
    return _NumberLexicon(small, scales, prefixes, and_word, signs, point, zeros)
