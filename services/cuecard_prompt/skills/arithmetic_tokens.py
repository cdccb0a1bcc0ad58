"""Splits spoken or typed English arithmetic into numbers and operators."""

import re
from typing import Literal, NamedTuple

from cuecard.language.arithmetic import format_number
from cuecard_prompt.skills.number_phrases import parse_number_phrase

type TokenKind = Literal[
    "number", "fraction", "infix", "prefix", "postfix", "percent", "link", "(", ")"
]


class Token(NamedTuple):
    """A number or an operator."""

    kind: TokenKind
    code: str
    """Its form in the `calculate` tool's syntax. `{}` stands for an operand."""
    words: str
    """Its form in the read-back."""


OPEN, CLOSE = Token("(", "(", "("), Token(")", ")", ")")
PLUS = Token("infix", "+", "plus")
MINUS = Token("infix", "-", "minus")
TIMES = Token("infix", "*", "times")
DIVIDE = Token("infix", "/", "divided by")
POWER = Token("infix", "**", "to the power of")
NEGATIVE = Token("prefix", "(-{})", "negative")
TRANSCENDENTAL = Token("prefix", "{}", "")
"""A function that the `calculate` tool lacks."""
_OPERATORS = {
    r"(?:raised )?to the(?: power(?: of)?)?|raised to|\^|\*\*": POWER,
    r"plus|add|added to|\+": PLUS,
    r"minus|take away|subtract|-": MINUS,
    r"times(?:ed)?(?: by)?|multiplied (?:by|with)|x|\*": TIMES,
    r"divided? by|over|/": DIVIDE,
    r"mod|modulo": Token("infix", "%", "modulo"),
    r"negative": NEGATIVE,
    r"(?:the )?(?:square root|sqrt|root)(?: of)?": Token(
        "prefix", "sqrt({})", "the square root of"
    ),
    r"(?:the )?(?:cubed? root|cbrt)(?: of)?": Token("prefix", "cbrt({})", "the cube root of"),
    r"(?:the )?square of": Token("prefix", "({}**2)", "the square of"),
    r"(?:the )?cube of": Token("prefix", "({}**3)", "the cube of"),
    r"(?:the )?factorial of": Token("prefix", "factorial({})", "the factorial of"),
    r"(?:the )?(?:log|ln|logarithm|sine?|cos|cosine|tan|tangent)(?: of)?": TRANSCENDENTAL,
    r"double|twice": Token("prefix", "(2*{})", "twice"),
    r"squared": Token("postfix", "({}**2)", "squared"),
    r"cubed": Token("postfix", "({}**3)", "cubed"),
    r"factorial": Token("postfix", "factorial({})", "factorial"),
    r"per ?cent|%": Token("percent", "({}/100)", "percent"),
    r"off(?: of)?": Token("link", "((1-{})*{})", "off"),
    "of": Token("link", "({}*{})", "of"),
    r"\(": OPEN,
    r"\)": CLOSE,
}
_OPERATOR_TOKENS = list(_OPERATORS.values())
_OPERATOR = re.compile("|".join(rf"(?<!\S)({pattern})(?!\S)" for pattern in _OPERATORS))
_SIGN = re.compile(r"\*\*|[-+*/^%()]|(?<=[\d)])x|(?<![a-z])x(?=[\d(])|sqrt(?=\d)")
# A slash between digits is a fraction, unless it is in a chain or next to a power.
_FRACTION = re.compile(r"(?<![\d.,/^*])(\d+)/(\d+)(?![\d.,/^*])")
_WORD_HYPHEN = re.compile(r"(?<=[a-z])-(?=[a-z])")


def tokenize_arithmetic(text: str) -> list[Token] | None:
    """Return the tokens of `text`, or None if it has anything but numbers and operators."""
    if "|" in text:
        return None
    if _FRACTION.fullmatch(text):  # Alone, it is a division.
        text = text.replace("/", " / ")
    text = _FRACTION.sub(r"\1|\2", _WORD_HYPHEN.sub(" ", text))  # `|` hides the slash from `_SIGN`.
    text = " ".join(_SIGN.sub(r" \g<0> ", text).replace("|", "/").split())
    tokens: list[Token] = []
    for index, part in enumerate(_OPERATOR.split(text)):
        if not (part := (part or "").strip()):
            continue
        if group_index := index % (len(_OPERATORS) + 1):
            token = _OPERATOR_TOKENS[group_index - 1]
            is_sign = not tokens or tokens[-1].kind in ("infix", "prefix", "link", "(")
            # "Minus three squared" is 9, but "-3^2" is -9.
            tokens.append(NEGATIVE if part == "minus" and is_sign else token)
        elif number := _parse_number(part, is_exponent=tokens[-1:] == [POWER]):
            tokens.append(number)
        else:
            return None
    return tokens


def _parse_number(phrase: str, *, is_exponent: bool) -> Token | None:
    if match := _FRACTION.fullmatch(phrase):
        return Token("fraction", f"({int(match[1])}/{int(match[2])})", phrase)
    word = parse_number_phrase(phrase.removesuffix(" power") if is_exponent else phrase)
    if word is None or word.number is None or (word.form == "ordinal" and not is_exponent):
        return None
    digits = format_number(word.number)
    code = digits if digits.isdecimal() else f"({digits})"
    if word.form == "fraction":
        return Token("fraction", code, str(word.number) if word.number < 1 else digits)
    return Token("number", code, digits)
