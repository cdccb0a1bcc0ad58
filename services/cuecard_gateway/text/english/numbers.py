"""Rules for fractions, ordinals and every number that no earlier rule has spelled."""

from cuecard_gateway.text.english.rules import After, Before, Match, Rule
from cuecard_gateway.text.english.spelling import (
    NUMBER,
    NUMBER_START,
    spell_fraction,
    spell_number,
    spell_ordinal,
)

_AFTER_SCORE_WORD = Before(
    r"(?:scored?|scores|rated|rating|marks?|got|gets?|grade)(?: (?:it|is|was|of|an?|you))*:?"
)
_AFTER_POSITION_WORD = Before(r"question|step|page|round|slide|part")
_AFTER_PRESSURE_WORD = Before(r"pressure\b[^.!?]*")
_BEFORE_SCORE_WORD = After(r"(?:stars|correct|right|marks|points|questions|on (?:the|your))\b")
_BEFORE_OF = After(r"of\b")
_AFTER_ARTICLE = Before(r"an?")
_IDIOMS = ("24/7", "50/50", "20/20", "9/11")


def _spell_slashed_numbers(match: Match) -> str:
    whole, numerator, denominator = match["whole"], match["numerator"], match["denominator"]
    joiner = None
    if match[0] in _IDIOMS and not _BEFORE_OF.is_found(match):
        joiner = " "
    elif _AFTER_POSITION_WORD.is_found(match):
        joiner = " of "
    elif _BEFORE_SCORE_WORD.is_found(match) or (
        int(denominator) % 5 == 0
        and _AFTER_SCORE_WORD.is_found(match)
        and not _BEFORE_OF.is_found(match)
    ):
        joiner = " out of "
    if joiner and not whole:
        return f"{numerator}{joiner}{denominator}"
    words = spell_fraction(int(numerator), int(denominator))
    is_unit_fraction = numerator == "1" and " over " not in words
    name = words.removeprefix("one ")
    if whole:
        article = "an" if name.startswith("e") else "a"
        return f"{whole} and {article} {name}" if is_unit_fraction else f"{whole} and {words}"
    return name if is_unit_fraction and _AFTER_ARTICLE.is_found(match) else words


FRACTION_RULES = [
    Rule(
        rf"{NUMBER_START}(?<!/)(?:(?P<whole>\d{{1,6}}) )?"
        r"(?P<numerator>\d{1,6})/(?P<denominator>\d{1,6})"
        r"(?:(?:nd|rd|th)s?)?(?![\d/^]|\w\w|[.,]\d)",
        _spell_slashed_numbers,
    ),
    Rule(r"(?<=[\d)]) / (?=[\d(])|(?<=\b[a-z]) / (?=\d|[a-z]\b)", "divided by"),
    Rule(
        r"(?<=[\d)π])/(?=[\w(√])|(?<=[\d\W][a-z])/(?=[\d(]|[a-z]\b)|(?<=\A[a-z])/(?=\d|[a-z]\b)",
        "over",
    ),
    Rule(r"(?<=\band)/(?=or\b)", ""),
    Rule(r"(?<=[A-Za-z]{2})/(?=[A-Za-z]{2})", "or"),
]
SCALE_RULES = [
    Rule(rf"{NUMBER_START}({NUMBER})k\b", r"\1 thousand"),
    Rule(rf"{NUMBER_START}({NUMBER})M(?= [a-z])", r"\1 million"),
    Rule(rf"{NUMBER_START}({NUMBER})bn\b", r"\1 billion"),
    Rule(
        rf"{NUMBER_START}({NUMBER})[x×](?= (?:[a-z]{{2,}}er|as|more|the|a day|daily|per|zoom)\b)",
        r"\1 times",
    ),
]
RULES = [
    Rule(r"(?<=\d)\N{COMBINING OVERLINE}(?!\d)", "recurring"),
    Rule(
        r"(?<![\d,])(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?i:st|nd|rd|th)(s?)\b",
        lambda match: spell_ordinal(int(match[1].replace(",", ""))) + match[2],
    ),
    Rule(rf"(?!(?<=[\w.])\.){NUMBER}|\d+", lambda match: spell_number(match[0])),
]
