"""Evaluates an arithmetic expression exactly. The text is parsed, and never executed."""

import ast
import re
from fractions import Fraction

from cuecard.errors import InvalidArgumentError
from cuecard.language import arithmetic
from cuecard.language.number_parser import tokenize_with_numbers

_ROOT_DEGREES = {"sqrt": 2, "cbrt": 3}
_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_OPERATOR_ALIASES = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "x": "*",
    "divided by": "/",
    "^": "**",
}
_OPERATOR_ALIASES |= {
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{DIVISION SIGN}": "/",
    "\N{MINUS SIGN}": "-",
}
_OPERATOR = re.compile(r"\b(?:plus|minus|times|divided by)\b|(?<![a-z])x(?![a-z])|[^\w\s.,()*/%+-]")
_NUMBER = re.compile(r"sqrt|cbrt|factorial|[a-z]+(?:[ -][a-z]+)*|\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def evaluate_arithmetic(expression: str) -> str:
    text = _OPERATOR.sub(
        lambda match: _OPERATOR_ALIASES.get(match[0], match[0]), expression.lower()
    )
    try:
        text = _NUMBER.sub(_convert_to_digits, text).strip()
        node = ast.parse(text, mode="eval").body
        number, is_exact = _evaluate_root(node, text) or (_evaluate_node(node, text), True)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InvalidArgumentError(
            "use only numbers, brackets, + - * / % **, sqrt, cbrt and factorial"
        ) from None
    if is_exact:
        return arithmetic.format_number(number)
    return arithmetic.APPROXIMATION_PREFIX + arithmetic.format_rounded(number)


def _convert_to_digits(match: re.Match[str]) -> str:
    if match[0] in (*_ROOT_DEGREES, "factorial"):
        return match[0]
    (word,) = tokenize_with_numbers(match[0], "en")
    if word.number is None:
        raise SyntaxError
    return word.text


def _evaluate_root(node: ast.expr, text: str) -> tuple[Fraction, bool] | None:
    """Return the value of `node` and whether it is exact, or None if `node` is not a root."""
    match node:
        case ast.Call(ast.Name(name), [operand], []) if name in _ROOT_DEGREES:
            return arithmetic.compute_root(_evaluate_node(operand, text), _ROOT_DEGREES[name])
    return None


def _evaluate_node(node: ast.expr, text: str) -> Fraction:
    if root := _evaluate_root(node, text):
        number, is_exact = root
        if not is_exact:  # Further operations could amplify its rounding error.
            raise InvalidArgumentError(arithmetic.IRRATIONAL_ROOT_MESSAGE)
        return number
    match node:
        case ast.Call(ast.Name("factorial"), [operand], []):
            return arithmetic.compute_factorial(_evaluate_node(operand, text))
        case ast.Constant():
            return Fraction(ast.get_source_segment(text, node) or "")  # From source: 0.1 is exact.
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _evaluate_node(operand, text) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, symbol, right) if type(symbol) in _SYMBOLS:
            return arithmetic.apply_operator(
                _SYMBOLS[type(symbol)], _evaluate_node(left, text), _evaluate_node(right, text)
            )
        case _:
            raise SyntaxError
