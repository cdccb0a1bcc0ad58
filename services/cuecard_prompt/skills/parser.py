"""Finds the skill request in an utterance, by trying each skill's grammar."""

import re

from cuecard.language.number_parser import tokenize_with_numbers
from cuecard_prompt.skills.arithmetic_grammar import is_typed_expression, parse_arithmetic_request
from cuecard_prompt.skills.clock_grammar import parse_clock_request
from cuecard_prompt.skills.decline_grammar import parse_unsupported_request
from cuecard_prompt.skills.normalization import normalize_request
from cuecard_prompt.skills.requests import DeclinedRequest, SkillRequest, ToolRequest

MAX_REQUEST_CHARACTERS = 300
"""Longer text is not parsed, which bounds the cost of the grammars."""
_SINGLE_WORD = re.compile(r"\s*[a-zA-Z]+[.!\s]*")
_QUESTION = re.compile(r"\b(?:what|which|how)\b(?:[^?!.]|\.\d)*")
_QUALIFIER = re.compile(r"\b(?:if|when|where|in|on|at|there|suppose|imagine|pretend)\b")


def parse_request(text: str) -> SkillRequest | None:
    if len(text) > MAX_REQUEST_CHARACTERS:
        return DeclinedRequest("calculate", "too_large") if is_typed_expression(text) else None
    if _SINGLE_WORD.fullmatch(text):  # "Time." is more likely the answer to a riddle.
        return None
    text = normalize_request(text)
    return (
        parse_clock_request(text)
        or parse_arithmetic_request(text)
        or parse_unsupported_request(text)
        or _parse_question_beside_remark(text)
    )


def _parse_question_beside_remark(text: str) -> ToolRequest | None:
    """Parse the question in "my watch stopped, what time is it", or the LLM would invent a time.

    A remark with a number, a condition or a location may change the answer, so it is not skipped.
    """
    if (match := _QUESTION.search(text)) is None:
        return None
    remark = f"{text[: match.start()]} {text[match.end() :]}"
    if _QUALIFIER.search(remark) or any(
        word.number is not None for word in tokenize_with_numbers(remark, "en")
    ):
        return None
    request = parse_clock_request(match[0]) or parse_arithmetic_request(match[0])
    return None if isinstance(request, DeclinedRequest) else request
