"""Performs exact rational arithmetic on numbers of bounded size."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction

from cuecard.errors import InvalidArgumentError

MAX_BITS = 256
MAX_EXPRESSION_CHARACTERS = 300
MIN_ROUNDED_DIGITS = 6
APPROXIMATION_PREFIX = "about "
DIVISION_BY_ZERO_MESSAGE = "division by zero"
FRACTIONAL_EXPONENT_MESSAGE = "the exponent must be an integer"
IRRATIONAL_ROOT_MESSAGE = "an irrational root must be the whole expression"
NEGATIVE_ROOT_MESSAGE = "the operand of a square root must not be negative"
TOO_LARGE_MESSAGE = f"the result is too large (the limit is {MAX_BITS} bits)"
_DECIMAL_CONTEXT = Context(prec=100)
_OPERATIONS: dict[str, Callable[[Fraction, Fraction], Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def apply_operator(symbol: str, left: Fraction, right: Fraction) -> Fraction:
    if symbol == "**":
        if right.denominator != 1:
            raise InvalidArgumentError(FRACTIONAL_EXPONENT_MESSAGE)
        if (_count_bits(left) - 1) * abs(right) > MAX_BITS or abs(right) > MAX_BITS:
            raise InvalidArgumentError(TOO_LARGE_MESSAGE)
    try:
        result = Fraction(_OPERATIONS[symbol](left, right))
    except ZeroDivisionError:
        raise InvalidArgumentError(DIVISION_BY_ZERO_MESSAGE) from None
    return _check_size(result)


def compute_root(number: Fraction, degree: int) -> tuple[Fraction, bool]:
    """Return the real root of `number`, and whether it is exact or only an approximation."""
    if _check_size(number) < 0 and degree % 2 == 0:
        raise InvalidArgumentError(NEGATIVE_ROOT_MESSAGE)
    exponent = _DECIMAL_CONTEXT.divide(1, degree)
    numerator, denominator = (
        Fraction(_DECIMAL_CONTEXT.power(Decimal(part), exponent))
        for part in abs(number).as_integer_ratio()
    )
    sign = -1 if number < 0 else 1
    root = sign * Fraction(round(numerator), round(denominator))
    return (root, True) if root**degree == number else (sign * numerator / denominator, False)


def compute_factorial(number: Fraction) -> Fraction:
    if number < 0 or number.denominator != 1:
        raise InvalidArgumentError("the operand of a factorial must be a non-negative integer")
    if number > MAX_BITS:
        raise InvalidArgumentError(TOO_LARGE_MESSAGE)
    return _check_size(Fraction(math.factorial(int(number))))


def format_number(number: Fraction) -> str:
    """Format `number` as a decimal if that is exact, and otherwise as a fraction."""
    decimal = _DECIMAL_CONTEXT.divide(number.numerator, number.denominator)
    return f"{decimal:f}" if Fraction(decimal) == number else str(number)


def format_rounded(number: Fraction) -> str:
    """Format `number` with at least `MIN_ROUNDED_DIGITS` digits and two decimal places."""
    precision = max(MIN_ROUNDED_DIGITS, len(str(abs(int(number)))) + 2)
    return f"{Context(prec=precision).divide(number.numerator, number.denominator):f}"


def _check_size(number: Fraction) -> Fraction:
    if _count_bits(number) > MAX_BITS:
        raise InvalidArgumentError(TOO_LARGE_MESSAGE)
    return number


def _count_bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())
