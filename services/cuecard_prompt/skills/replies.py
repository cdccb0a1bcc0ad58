"""Puts a tool's outcome into an authored line. The LLM has no part in it."""

import re
import tomllib
from datetime import datetime, timedelta
from fractions import Fraction
from importlib.resources import files
from zoneinfo import ZoneInfo

from cuecard.language import arithmetic
from cuecard.messages.tools import ToolOutcome
from cuecard_prompt.skills.requests import CalculationRequest, ClockRequest, ToolRequest

MAX_SPOKEN_DENOMINATOR = 100
LINES: dict[str, str] = tomllib.loads(
    (files("cuecard_prompt.skills") / "lines.toml").read_text(encoding="utf-8")
)
_LONG_INTEGER = re.compile(r"(?<![\d./])\d{4,15}(?![\d/])")
_ERROR_LINE_NAMES = {
    arithmetic.DIVISION_BY_ZERO_MESSAGE: "division_by_zero",
    arithmetic.TOO_LARGE_MESSAGE: "too_large",
    arithmetic.NEGATIVE_ROOT_MESSAGE: "negative_root",
    arithmetic.FRACTIONAL_EXPONENT_MESSAGE: "inexact",
    arithmetic.IRRATIONAL_ROOT_MESSAGE: "inexact",
}


def render_reply(request: ToolRequest, outcome: ToolOutcome) -> str | None:
    """Return the reply to `request`, or None if its call failed for no reason that has a line."""
    if outcome.status != "done":
        line_name = _ERROR_LINE_NAMES.get(outcome.error or "")
        return LINES[line_name] if line_name else None
    match request, outcome.result:
        case ClockRequest(), {"timestamp": str(timestamp), "time_zone": str(zone_name)}:
            return _render_clock_reply(request, datetime.fromisoformat(timestamp), zone_name)
        case CalculationRequest(), str(result):
            subject = request.read_back.capitalize() or LINES["default_subject"]
            sentence = LINES["result"].format(subject=subject, result=_render_number(result))
            # Without a separator, the voice would read 1950 as a year.
            return _LONG_INTEGER.sub(lambda match: f"{int(match[0]):,}", sentence)
    return None


def _render_clock_reply(request: ClockRequest, now: datetime, zone_name: str) -> str:
    if request.time_zone:
        now = now.astimezone(ZoneInfo(request.time_zone))
    offset = request.day_offset
    day = now.date() + timedelta(days=offset)
    line_name = {0: request.field, 1: "tomorrow", -1: "yesterday"}.get(
        offset, "future_date" if offset > 0 else "past_date"
    )
    # A container with no configured time zone is in UTC, which must not pass for local time.
    suffix = " UTC" if zone_name == "UTC" and not request.time_zone else ""
    sentence = LINES[line_name].format(
        time=f"{now.hour % 12 or 12}:{now:%M} {'AM' if now.hour < 12 else 'PM'}{suffix}",
        date=f"{day:%A}, {day.day} {day:%B %Y}",
        month=f"{day:%B}",
        year=day.year,
    )
    if not request.location:
        return sentence
    return LINES["in_location"].format(sentence=sentence.rstrip("."), location=request.location)


def _render_number(result: str) -> str:
    if result.startswith(arithmetic.APPROXIMATION_PREFIX):
        decimal = result.removeprefix(arithmetic.APPROXIMATION_PREFIX)
        return LINES["approximation"].format(decimal=decimal)
    if "/" not in result:
        return result
    number = Fraction(result)
    line = LINES["fraction" if number.denominator <= MAX_SPOKEN_DENOMINATOR else "approximation"]
    return line.format(fraction=result, decimal=arithmetic.format_rounded(number))
