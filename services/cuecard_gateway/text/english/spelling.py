"""Spells numbers, digits and letters as English words."""

import re
from functools import lru_cache

from unicode_rbnf import RbnfEngine

MAX_CARDINAL_DIGITS = 15
NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,15})(?!\d)(?:\.\d{1,30})?+|\.\d{1,30}+)"
NUMBER_START = r"(?<![\w.])(?<!\d[,:])"
# eSpeak reads a lone "A" as the article, unless it is hyphenated to the next word.
LETTER_JOINER = "\N{NON-BREAKING HYPHEN}"

_ENGINE = RbnfEngine.for_language("en")
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}


@lru_cache(maxsize=4096)
def _apply_ruleset(value: int, ruleset_name: str) -> str:
    return _ENGINE.format_number(value, ruleset_names=[ruleset_name]).text.replace(",", "")


def spell_cardinal(value: int) -> str:
    return _apply_ruleset(value, "spellout-cardinal-verbose")


def spell_ordinal(value: int) -> str:
    return _apply_ruleset(value, "spellout-ordinal-verbose")


def spell_year(value: int) -> str:
    if value % 1000 < 10:
        return spell_cardinal(value)
    return _apply_ruleset(value, "spellout-numbering-year")


def spell_digits(digits: str) -> str:
    return " ".join(spell_cardinal(int(digit)) for digit in digits if digit.isdecimal())


def spell_letters(letters: str) -> str:
    return " ".join(letter + LETTER_JOINER * (letter == "A") for letter in letters.upper())


def spell_pair(digits: str) -> str:
    """Spell the last two digits of a time or a room number: "oh five", "thirty" or "hundred"."""
    value = int(digits)
    return f"{'oh ' * (value < 10)}{spell_cardinal(value)}" if value else "hundred"


def spell_number(number: str) -> str:
    """Spell digits that may have thousands separators and a decimal point."""
    integer, _, decimals = number.replace(",", "").partition(".")
    if len(integer) > MAX_CARDINAL_DIGITS or (len(integer) > 1 and integer[0] == "0"):
        words = spell_digits(integer)
    else:
        words = integer and spell_cardinal(int(integer))
    return f"{words} point {spell_digits(decimals)}".lstrip() if decimals else words


def spell_fraction(numerator: int, denominator: int) -> str:
    is_named = 2 <= denominator <= 20 or denominator in (100, 1000)
    if not is_named or (numerator % denominator == 0 and numerator != denominator):
        return f"{spell_cardinal(numerator)} over {spell_cardinal(denominator)}"
    ordinal = spell_ordinal(denominator).removeprefix("one ")
    singular, plural = _DENOMINATORS.get(denominator, (ordinal, f"{ordinal}s"))
    return f"{spell_cardinal(numerator)} {singular if numerator == 1 else plural}"


def pluralize_number(words: str) -> str:
    """Return "nineteen sixties" for "nineteen sixty"."""
    return re.sub(r"x$", "xe", re.sub(r"y$", "ie", words)) + "s"
