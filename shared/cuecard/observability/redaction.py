"""Describes failures without their text, which can quote what a user said."""

import re
import traceback

from cuecard.errors import CuecardError

# `rate_limit_exceeded` or `BadRequestError`, but no single word or number that a user could say.
_ERROR_CODE = re.compile(r"[a-z]{2,20}(_[a-z]{2,20}){1,6}|[A-Z][A-Za-z]{2,40}(Error|Exception)")


def select_error_codes(*values: object) -> list[str]:
    """Return those of a server's `code` and `type` values that have the form of an identifier."""
    codes = (value for value in values if isinstance(value, str) and _ERROR_CODE.fullmatch(value))
    return list(dict.fromkeys(codes))


def build_log_fields(error: BaseException) -> dict[str, str]:
    """Return the log fields for `error`: our own message, or else its type and stack frames."""
    if isinstance(error, CuecardError):
        return {"cause": str(error)}
    return {"cause": type(error).__name__, "exception": format_traceback(error)}


def format_traceback(error: BaseException) -> str:
    """Format `error` and its causes as Python does, but without their messages."""
    sections: list[str] = []
    pending, visited = [error], set()
    while pending:
        if id(current := pending.pop()) in visited:
            continue
        visited.add(id(current))
        frames = "".join(traceback.format_tb(current.__traceback__))
        sections.append(f"Traceback (most recent call last):\n{frames}{type(current).__name__}")
        if isinstance(current, BaseExceptionGroup):
            pending += current.exceptions
        context = None if current.__suppress_context__ else current.__context__
        if cause := current.__cause__ or context:
            pending.append(cause)
    return "\n\nwhich led to:\n\n".join(reversed(sections))
