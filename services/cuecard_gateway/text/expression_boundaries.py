"""Detects positions inside an expression that is read as a whole, such as a date or a formula."""

import re

from cuecard_gateway.text.english.abbreviations import LABELS, STREET_TYPES, TITLES, WORDS
from cuecard_gateway.text.english.dates import MONTH, WEEKDAY
from cuecard_gateway.text.english.money import CURRENCY
from cuecard_gateway.text.english.roman import NUMBERED_NOUN, REGNAL_NAME
from cuecard_gateway.text.english.rules import join_alternatives
from cuecard_gateway.text.english.times import MERIDIEM
from cuecard_gateway.text.english.units import UNIT
from cuecard_gateway.text.latex import has_open_formula

MAX_PREFIX_CHARACTERS = 40

_OPERATOR = r"[-–−+×÷=<>≤≥≠≈*/^\\]"
_ABBREVIATION = join_alternatives({*LABELS, *STREET_TYPES, *WORDS, "max", "min"})
# Each entry is the text before a position, and what must follow it to continue the expression.
_CONTINUATIONS = [
    (re.compile(rf"(?<![^\W\d])(?:{before})\Z"), re.compile(rf" ?\Z| (?:{after})"))
    for before, after in (
        (rf"{MONTH}|{WEEKDAY}", r"[-–\d]|t(?:he?)?\Z|the ?(?:\Z|\d)"),
        (rf"{MONTH}\.? (?:the )?\d\d?(?:st|nd|rd|th)?,|\d {MONTH},|{MONTH} the", r"\d"),
        (r"\d(?:st|nd|rd|th) of", r"[A-Z]"),
        (rf"(?:{MONTH}|{WEEKDAY}|(?i:{_ABBREVIATION}))\.", r"[-–a-z\d(+]"),
        (rf"\d ?(?:(?:sq|cu|fl)\.? )?(?:{UNIT}|sq|cu|fl)\.", r"[a-z\d]"),
        ("World", "W"),
        # The next word selects the reading, as in "9 in total", "Henry I said" or "a 5 km walk".
        (rf"\d (?:in|[xXA])|(?:{REGNAL_NAME}|{NUMBERED_NOUN}) I|[Aa]n? [\d.,]+ {UNIT}", r"\S"),
        (rf"{join_alternatives(TITLES)}\.?", r"[A-Z]"),
        (rf"{REGNAL_NAME}|{NUMBERED_NOUN}", r"[IVXL]+\b"),
        (rf"{CURRENCY}|AD|[Aa]n?", r"\d"),
        (rf"\d ?(?:{UNIT}|{MERIDIEM})|\b[a-z]", rf"{_OPERATOR}|x\b"),
        (r"\d (?:sq|cu|fl|[mb]illion)", UNIT),
        (r"\$\d[^$a-z]*,", r"[-\d\\]"),
    )
]
_UNFINISHED_MARKUP = re.compile(
    r"""</?[A-Za-z]\w*+(?:\s[\w:-]++=(?:"[^"]*+"?|[^\s>]*+))*+\Z"""  # an HTML tag
    r"|&#?\w++;\Z|\\[,;:!]\Z"  # an entity, or a LaTeX space
)
_URL = re.compile(r"\w/\S*\Z")


def is_inside_expression(text: str, index: int) -> bool:
    """Return whether an expression may continue past `index` of a streamed `text`.

    If that depends on a word that has not arrived, the result is True until it does.
    """
    start = max(0, index - MAX_PREFIX_CHARACTERS)
    return bool(
        _UNFINISHED_MARKUP.search(text, 0, index)
        or (index == len(text) and _URL.search(text, start))
        or has_open_formula(text[:index])
        or any(
            after.match(text, index) and before.search(text, start, index)
            for before, after in _CONTINUATIONS
        )
    )
