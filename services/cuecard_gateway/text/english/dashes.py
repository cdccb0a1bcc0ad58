"""Rules that read a dash as a minus sign, a range or a score."""

from cuecard_gateway.text.english.rules import AFTER_BETWEEN, After, Before, Match, Rule
from cuecard_gateway.text.english.spelling import NUMBER, NUMBER_START
from cuecard_gateway.text.english.units import UNIT

_EXPRESSION = r"(?:[-–−\d\s.,()/^$£€%]|\b[a-z]\b)*"
_AFTER_ARITHMETIC = Before(
    r"(?:what is|what['’]s|how much is|calculate|compute|work out|solve|evaluate|simplify|subtract"
    rf"|what about|how about|try|answer to|equals|plus|minus|times):?{_EXPRESSION}"
    rf"|.*[+×÷=<>≤≥^−]{_EXPRESSION}|.*\d ?[-–] ?"
)
_BEFORE_ARITHMETIC = After(
    rf"{_EXPRESSION}(?:[+×÷=<>≤≥^−]|(?:is|equals?|makes|gives|leaves) "
    r"(?:-?\d|what|equal|negative|minus|less|zero))|[-–] ?\d"
)
_AFTER_SCORE_WORD = Before(
    r"(?:won|wins?|lost|loses?|beat|beats|scores?|drew|draw|tied?|led|leads?|leading|ended"
    r"|finished|defeated|voted?|result)\b[^.!?]{0,30}"
)
_BEFORE_SCORE_WORD = After(r"(?:win|victory|defeat|loss|lead|draw|tie|vote)\b")
_AFTER_RANGE_WORD = Before(
    r"from|between|(?:open|hours|opens|runs?|shift|work|(?:mon|tues|wednes|thurs|fri|satur|sun"
    r"|week)days?|daily)\b[^.!?\d]{0,20}"
)
_AFTER_TERM = Before(r"\d*(?-i:[nxyz])|.*\d\)")
_BEFORE_TERM = After(r"\d*(?-i:[nxyz])\b|\(-?\d")
_AFTER_OPERATOR = Before(r"(?:plus|minus|times|by)(?: ?\()?|.*[-+×÷−] ?\(?")


def _parse_value(number: str) -> float:
    return float(number.replace(",", ""))


def _read_dash_between_numbers(match: Match) -> str:
    left, first, last = match["left"], _parse_value(match["first"]), _parse_value(match["last"])
    if _AFTER_ARITHMETIC.is_found(match) or _BEFORE_ARITHMETIC.is_found(match):
        return f"{left} minus"
    if AFTER_BETWEEN.is_found(match):
        return f"{left} and"
    is_score = _AFTER_SCORE_WORD.is_found(match) or _BEFORE_SCORE_WORD.is_found(match)
    is_range = first < last or match["dash"] == "–" or _AFTER_RANGE_WORD.is_found(match)
    if not (is_range or is_score):
        return left if first == last and match["dash"] == "-" else f"{left} minus"
    return f"{left} to"


def _read_dash_between_terms(match: Match) -> str | None:
    contexts = (_AFTER_ARITHMETIC, _BEFORE_ARITHMETIC, _AFTER_TERM, _BEFORE_TERM)
    return "minus" if any(context.is_found(match) for context in contexts) else None


RULES = [
    # The currency of "$5-10" applies to both numbers.
    Rule(rf"([$£€])({NUMBER})[-–]({NUMBER})(?! ?=)", r"\2 to \1\3"),
    Rule(
        rf"{NUMBER_START}(?P<left>[$£€]?(?:\d{{1,3}}/)?(?P<first>{NUMBER})"
        rf"(?:st|nd|rd|th|[kp]| ?{UNIT})?)"
        rf"(?P<dash> ?[-–] | ?–|-|—(?=\d))(?=[$£€]?(?P<last>{NUMBER}))",
        _read_dash_between_numbers,
    ),
    Rule(
        r"(?:(?<=[\d)?_π])|(?<=[\d ][a-z])|(?<=\A[a-z]))(?: [-–] |[-–])"
        r"(?=[-−]?[\d(?_√]|[a-z]\b(?!-))",
        _read_dash_between_terms,
    ),
    Rule(
        r"(?<![^\s(=<>≤≥×÷+^,:/])[-–−](?=[$£€]?\.?\d|[a-z]\b|[(√])",
        lambda match: "negative" if _AFTER_OPERATOR.is_found(match) else "minus",
    ),
    Rule(r"(?<![\w-])(AB|[A-DO])[-−](?=[.,;!?)]|\Z| [a-z])", r"\1 minus"),
    Rule(r"\b([A-Z]) ?– ?(?=[A-Z]\b)|\b(A)-(?=Z\b)", r"\1\2 to"),
]
