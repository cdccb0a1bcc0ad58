"""Defines the requests that the skills understand, as their grammars return them."""

from dataclasses import dataclass
from typing import Literal

type SkillName = Literal["clock", "calculate", "decline"]
type ClockField = Literal["time", "date", "time_and_date", "month", "year"]


@dataclass(frozen=True)
class ClockRequest:
    """A request for the time or the date, which the `clock` tool answers."""

    field: ClockField
    day_offset: int = 0
    time_zone: str | None = None
    """An IANA name, or None for the configured time zone."""
    location: str = ""
    """The name of `time_zone` in the reply."""


@dataclass(frozen=True)
class CalculationRequest:
    """A request for arithmetic, which the `calculate` tool answers."""

    expression: str
    read_back: str
    """The expression in words, or "" if it has brackets, which cannot be heard."""


@dataclass(frozen=True)
class DeclinedRequest:
    """A request that cannot be fulfilled, which gets a line and no tool call."""

    skill: SkillName
    line_name: str


type ToolRequest = ClockRequest | CalculationRequest
type SkillRequest = ToolRequest | DeclinedRequest


def get_skill_name(request: SkillRequest) -> SkillName:
    """Return the skill that handles `request`, which is also the name of its tool, if any."""
    if isinstance(request, DeclinedRequest):
        return request.skill
    return "clock" if isinstance(request, ClockRequest) else "calculate"
