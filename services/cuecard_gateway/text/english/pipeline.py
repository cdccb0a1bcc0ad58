"""Applies the English rules, from the most specific to the most general."""

import re
import unicodedata

from cuecard_gateway.text.english import (
    abbreviations,
    addresses,
    codes,
    dashes,
    dates,
    maths,
    money,
    numbers,
    roman,
    times,
    units,
)
from cuecard_gateway.text.english.rules import CONTEXT_CHARACTERS
from cuecard_gateway.text.english.spelling import LETTER_JOINER

_WORD_RULES = [*addresses.RULES, *abbreviations.RULES, *roman.RULES, *dates.NAME_RULES]
_NUMBER_AND_SIGN_RULES = [
    *dates.DATE_RULES,
    *times.RULES,
    *addresses.DOTTED_NUMBER_RULES,
    *codes.NUMBER_RULES,
    *dates.YEAR_RULES,
    *dashes.RULES,
    *maths.OPERATOR_RULES,
    *money.RULES,
    *numbers.SCALE_RULES,
    *units.RULES,
    *numbers.FRACTION_RULES,
    *codes.ALPHANUMERIC_RULES,
    *maths.SIGN_RULES,
    *numbers.RULES,
]
_PLAIN_TEXT = re.compile(r"(?:(?!\b(?:[mck]m|[mk]g|ml|mph|lbs|oz|tb?sp)\b)[A-Za-z .,;:!?'’\"“”])*+")
_EQUIVALENT_CHARACTERS = str.maketrans(
    {
        LETTER_JOINER: "-",
        "‐": "-",
        "‒": "–",
        "⁄": "/",
        "º": "°",
        "℃": "°C",
        "℉": "°F",
        "\u2126": "Ω",
    }
    | dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True))
)
_SUPERSCRIPT = re.compile(r"[⁰¹²³⁴-⁹⁻ⁿˣ]+")
_VULGAR_FRACTION = re.compile(r"(\d ?)?([¼-¾⅐-⅞])")


def verbalize_english(text: str, preceding_text: str = "") -> str:
    """Spell out `text`. `preceding_text` only selects readings, as "call" does for "999"."""
    context = _standardize_characters(preceding_text[-CONTEXT_CHARACTERS:]).strip()
    context += " " * bool(context)
    text = _standardize_characters(text).strip()
    rules = _WORD_RULES if _PLAIN_TEXT.fullmatch(text) else _WORD_RULES + _NUMBER_AND_SIGN_RULES
    text = context + text
    for rule in rules:
        text = rule.rewrite_text(text, len(context))
    text = re.sub(rf"{LETTER_JOINER} *(?=\w)", "-", text[len(context) :]).replace(LETTER_JOINER, "")
    return " ".join(text.split())


def _standardize_characters(text: str) -> str:
    """Rewrite superscripts and fraction characters in ASCII, and collapse whitespace."""
    if not text.isascii():
        text = _SUPERSCRIPT.sub(lambda match: "^" + unicodedata.normalize("NFKC", match[0]), text)
        text = _VULGAR_FRACTION.sub(_expand_vulgar_fraction, text).translate(_EQUIVALENT_CHARACTERS)
    return re.sub(r"\s+", " ", text)


def _expand_vulgar_fraction(match: re.Match[str]) -> str:
    whole = f"{match[1].strip()} " if match[1] else ""
    return whole + unicodedata.normalize("NFKC", match[2])
