"""The `Tool` type, which every provider returns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from cuecard.messages.tools import ToolSpec

MAX_RESULT_BYTES = 16 * 1024
type ToolArguments = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """A callable tool, with its schema and timeout."""

    spec: ToolSpec
    timeout_seconds: float
    run: Callable[[ToolArguments, str], Awaitable[Any]]
    """Takes the arguments, already validated against `spec`, and the call id."""
