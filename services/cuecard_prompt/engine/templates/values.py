"""Defines the type coercions and built-in functions of templates. Numeric text is a number."""

import json
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from cuecard.language.arithmetic import format_number
from cuecard.language.locale import FALLBACK_LANGUAGE
from cuecard.language.phrase_matcher import get_phrase_matcher
from cuecard.language.tokenizer import count_sentences, fold_text
from cuecard_prompt.engine.errors import ScenarioError
from cuecard_prompt.engine.templates.budget import NODE_COST_UNITS, charge_cost

MAX_TEXT_CHARACTERS = 20_000
_NUMBER_PATTERN = re.compile(r"-?\d{1,80}(\.\d{1,80}|/[1-9]\d{0,80})?")


def to_text(value: Any) -> str:
    match value:
        case None:
            text = ""
        case bool():
            text = "yes" if value else "no"
        case Fraction():
            text = format_number(value)
        case list():
            text = _join_items(value)
        case dict():
            text = json.dumps(value, ensure_ascii=False)
        case _:
            text = str(value)
    charge_cost(1 + len(text))
    return check_length(text)


def check_length(text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ScenarioError(f"the text is longer than {MAX_TEXT_CHARACTERS} characters")
    return text


def to_number_or_none(value: Any) -> Fraction | None:
    if isinstance(value, Fraction | int):
        return Fraction(value)
    is_number = isinstance(value, float) or (
        isinstance(value, str) and _NUMBER_PATTERN.fullmatch(value)
    )
    return Fraction(str(value)) if is_number else None


def to_number(value: Any) -> Fraction:
    if (number := to_number_or_none(value)) is None:
        raise ScenarioError("a number is needed here; join text with ~")
    return number


def to_integer(value: Any) -> int:
    if (number := to_number(value)).denominator != 1:
        raise ScenarioError("a whole number is needed here")
    return int(number)


def is_truthy(value: Any) -> bool:
    return bool(value) and to_comparable(value) not in ("no", 0)


def to_comparable(value: Any) -> Fraction | str:
    number = None if isinstance(value, bool) else to_number_or_none(value)
    return fold_text(to_text(value)) if number is None else number


def to_json_value(value: Any) -> Any:
    """Convert fractions for JSON. One that no float represents exactly becomes text."""
    if isinstance(value, list):
        to_text(value)  # Enforces `MAX_TEXT_CHARACTERS`.
        return list(map(to_json_value, value))
    if not isinstance(value, Fraction):
        return value
    if value.denominator == 1:
        return int(value)
    return float(value) if Fraction(str(float(value))) == value else format_number(value)


def to_list(value: Any) -> list[Any]:
    items = list(value) if isinstance(value, list | dict) else [value]
    charge_cost(NODE_COST_UNITS * len(items))
    return items


def _join_items(value: Any, separator: Any = ", ") -> str:
    joined = ""
    for index, item in enumerate(to_list(value)):
        joined = check_length(joined + (to_text(separator) if index else "") + to_text(item))
    return joined


def _mentions_phrase(value: Any, *phrase_arguments: Any) -> bool:
    phrases = tuple(
        to_text(phrase) for argument in phrase_arguments for phrase in to_list(argument)
    )
    charge_cost(len(phrases) * len(to_text(value)) // NODE_COST_UNITS)
    return get_phrase_matcher(phrases, FALLBACK_LANGUAGE).find_first(to_text(value)) is not None


def _round_half_up(value: Any, decimal_places: Any = 0) -> Fraction:
    """Round halves up as taught in school, not to even as `round` does."""
    scale = Fraction(10) ** max(-30, min(30, to_integer(decimal_places)))
    return (to_number(value) * scale + Fraction(1, 2)) // 1 / scale


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda value: abs(to_number(value)),
    "capitalize": lambda value: to_text(value)[:1].upper() + to_text(value)[1:],
    "join": _join_items,
    "length": lambda value: len(value if isinstance(value, list | dict) else to_text(value)),
    "lower": lambda value: to_text(value).lower(),
    "max": lambda *values: max(to_number(item) for value in values for item in to_list(value)),
    "mentions": _mentions_phrase,
    "min": lambda *values: min(to_number(item) for value in values for item in to_list(value)),
    "round": _round_half_up,
    "sentences": lambda value: count_sentences(to_text(value)),
    "text": to_text,
    "upper": lambda value: to_text(value).upper(),
    "words": lambda value: re.findall(r"\w+(?:['’-]\w+)*", to_text(value)),  # noqa: RUF001
}
