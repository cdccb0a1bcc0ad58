"""The calculator is exact, and rejects everything but bounded arithmetic."""

import pytest

from cuecard.errors import InvalidArgumentError
from cuecard_tools.providers.calculator import evaluate_arithmetic


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("17 + 26", "43"),
        ("0.1 + 0.2", "0.3"),
        ("1/3 + 1/3", "2/3"),
        ("twelve times thirteen", "156"),
        ("1,000 x (2 - 5)", "-3000"),
        ("2^64", "18446744073709551616"),
        ("forty-three divided by 2", "21.5"),
        ("sqrt(9/4) + cbrt(-8) + factorial(3)", "5.5"),
        ("sqrt((10**30 + 1)**2)", str(10**30 + 1)),
    ],
)
def test_results_are_exact(expression, expected):
    assert evaluate_arithmetic(expression) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "1/0",
        "2**0.5",
        "__import__('os')",
        "1e999999999",
        "(" * 290,
        "'a'*9",
        "",
        "1,2",
        "sqrt(-4)",
        "sqrt(2)**200",
        "factorial(10**9)",
        "sqrt",
        "sqrt()",
    ],
)
def test_an_invalid_or_unbounded_expression_is_rejected(expression):
    with pytest.raises(InvalidArgumentError):
        evaluate_arithmetic(expression)
