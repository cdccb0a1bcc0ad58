"""Rules for arithmetic, comparison and other signs."""

import unicodedata

from cuecard_gateway.text.english.rules import (
    After,
    Before,
    Match,
    Rule,
    join_alternatives,
    parse_table,
)
from cuecard_gateway.text.english.spelling import LETTER_JOINER, NUMBER, NUMBER_START, spell_letters
from cuecard_gateway.text.english.units import UNIT

_RELATIONS = parse_table(
    "<=less than, >=greater than, ≤|<=|⩽=less than or equal to, ≥|>=|⩾=greater than or equal to,"
    "≠|!==not equal to, ≈=approximately equal to, ≡=equivalent to, ≅=congruent to, ∥=parallel to,"
    "⊥=perpendicular to, ∝=proportional to, ∈=in"
)
_SIGNS = parse_table(
    "+=plus, −=minus, ×|⋅|∙=times, ÷=divided by, ±|+/-=plus or minus, ∞=infinity, %=percent,"
    "‰=per mille, °=degrees, &=and, @=at, ∠=angle, △=triangle, ∑=the sum of, ∫=the integral of,"
    "∪=union, ∩=intersection, ∴=therefore, ⇒|=>=implies, →|->=to, §=section, ©=copyright, *=star,"
    "™|®|\\|^|{|}|_="
)
_ROOTS = parse_table("√|sqrt=square, ∛=cube, ∜=fourth")
_FUNCTIONS = parse_table("sin=sine, cos=cosine, tan=tangent, ln=natural log")

_OPERAND = (
    r"(?:[^\s.!?]*[\d)²³π][^\s!?]*|[-+×÷−/]|plus|minus|negative|times|squared|cubed|dollars?"
    rf"|[a-z]{LETTER_JOINER}?|(?-i:{UNIT}))"
)
_AFTER_COPULA = Before(rf"(?:is|are|was|were|be|isn't)(?: {_OPERAND}){{0,7}}")
_AFTER_OPERAND = Before(
    rf".*(?:[\d)%°π]|\b[a-z]{LETTER_JOINER}?)|\d ?\w+|{_OPERAND}"
    r"|(?:if|when|unless|whether|while|until|because)(?: \w+){1,3}"
)
_AFTER_AUXILIARY = Before(rf"(?:does|do|will|would|must|can)(?: {_OPERAND}){{1,7}}")
_AFTER_QUESTION_COPULA = Before(rf"(?:\A|(?<=[.!?,:] ))is(?: {_OPERAND}){{1,7}}")
_AFTER_ARTICLE = Before(r"the|an?")
_AFTER_NUMBER_WORD = Before("number")
_AFTER_SIZE_WORD = Before(
    r"measures?|measuring|size|resolution|dimensions|an?|\d ?(?:[mc]?m|ft|in)"
)
_BEFORE_SIZE = After(
    rf"{NUMBER}(?: ?[x×] ?{NUMBER})? ?(?:(?-i:{UNIT})\b(?! ?=)|(?:grid|pixels|inch"
    r"|feet|foot|met[er]{2}|matrix|array|board|room|photo))"
)
_BEFORE_NUMBER = After(r"\d|(?:zero|one|two|three|four|five|six|seven|eight|nine)\b")


def _read_relation(match: Match) -> str:
    """Return "is less than" for a statement, and "less than" if the sentence has its verb."""
    needs_verb = _AFTER_OPERAND.is_found(match) and not _AFTER_COPULA.is_found(match)
    return "is " * needs_verb + _RELATIONS[match[0]]


def _read_equals(match: Match) -> str:
    if _AFTER_QUESTION_COPULA.is_found(match):
        return "equal to"
    return "equal" if _AFTER_AUXILIARY.is_found(match) else "equals"


def _read_product(match: Match) -> str:
    is_resolution = len(match[1]) > 2 and match[0].removesuffix("x").isdecimal()
    is_size = is_resolution or _BEFORE_SIZE.is_found(match) or _AFTER_SIZE_WORD.is_found(match)
    return f"{match[1]} {'by' if is_size else 'times'}"


def _read_power(match: Match) -> str:
    return {"2": "squared", "3": "cubed"}.get(match[1] or "", "to the power of")


def _read_root(match: Match) -> str:
    article = "" if _AFTER_ARTICLE.is_found(match) else "the "
    return f"{article}{_ROOTS[match[1]]} root of"


def _read_hash(match: Match) -> str:
    if _BEFORE_NUMBER.is_found(match):
        return "" if _AFTER_NUMBER_WORD.is_found(match) else "number"
    return "hashtag" if match.string[match.end() : match.end() + 1].isalpha() else "hash"


def _name_greek_letter(match: Match) -> str:
    return unicodedata.name(match[0]).split()[-1].lower().replace("lamda", "lambda")


# These precede the rules for units, which would hide the operands.
OPERATOR_RULES = [
    Rule(
        rf"{NUMBER_START}({NUMBER}(?: ?(?:[mc]?m|ft|in))?)(?: [xX×] |[x×])(?=[$£€]?\d)",
        _read_product,
    ),
    Rule(r"(?<=[\d)]) x (?=[(?_]|-\d)|(?<=\d) ?· ?(?=\d)|(?<=\b[a-z]) ?· ?(?=\w)", "times"),
    Rule(r"(?<=[\d)])(?<!\d{4})(?=\([-−\da-z]{1,4} ?[-+−×)])", "times"),
    Rule(r"(?<=\d) [rR] ?(?=\d{1,3}\b)", "remainder"),
    Rule(r"(?<=\d)!(?= ?[=?/×]| is \d| equals| means)", "factorial"),
    Rule(r"\|([-−]?[\w +−-]{1,20})\|(?= ?[=<>?.]| is)", r"the absolute value of \1"),
    Rule(r"(?<![\w.])(\d{1,3}(?:\.\d{1,9})?)[eE]\+?(-?\d{1,3})\b", r"\1 times 10^\2"),
    Rule(r"\b([fgh])\((\w{1,3})\)", r"\1 of \2"),
    Rule(
        r"(?<![A-Za-z])a(?= ?[+×÷=<>≤≥^−] ?[\w(])|(?<=[+×÷=−] )a(?= [-+×÷=−])",
        f"a{LETTER_JOINER}",
    ),
    Rule(r"(?<=[+×÷=−] )(?:\?|_++|□)(?= [=+×÷−]|[?.])|(?:\?|□)(?= [=+×÷−] \d)", "what"),
    Rule(r"(?<==) ?\?", "what?"),
    Rule(r"(?<!\w)_++(?!\w)", "blank"),
    Rule(rf"(?<![-=<>]){join_alternatives(_RELATIONS)}(?![<>])", _read_relation),
    Rule(r"(?<![=])==?(?![=>])", _read_equals),
]
SIGN_RULES = [
    Rule(  # A product of two variables, as in "mx + b".
        r"(?<![A-Za-z])(?:[abkmn][xc]|ab|xy)(?= ?[+−^])", lambda match: spell_letters(match[0])
    ),
    Rule(r"\^(?:([23])(?!\.?\d)|(?=[-−(\w]| (?:minus|negative|\d)))", _read_power),
    Rule(r"(√|∛|∜|\bsqrt(?=\())", _read_root),
    Rule(
        r"\b(sin|cos|tan|ln)(?: ?(?=\()| (?=\d|[xθ]\b))",
        lambda match: f"{_FUNCTIONS[match[1]]} of",
    ),
    Rule(r"(?<=\b[A-G])[#♯](?!\w)", "sharp"),
    Rule(r"#+", _read_hash),
    Rule(r"~(?= ?\w)", "about"),
    Rule(r"(?<=\b[A-Za-z])_(?=\w\b)", "sub"),
    Rule(r"(?<![Α-ω])[Α-ΡΣ-Ωα-ω](?![Α-ώ])", _name_greek_letter),
    Rule(join_alternatives(_SIGNS), lambda match: _SIGNS[match[0]]),
    Rule(r" [|·•](?= )", ","),
]
