"""Limits the cost of evaluating templates in one step or validation, on any machine alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cuecard_prompt.engine.errors import ScenarioError

# One unit is one character processed, or about a microsecond.
MAX_STEP_UNITS = 500_000
MAX_VALIDATION_UNITS = 2_000_000
NODE_COST_UNITS = 5

_remaining_units: ContextVar[int | None] = ContextVar("remaining_units", default=None)


@contextmanager
def limit_cost(max_units: int) -> Iterator[None]:
    token = _remaining_units.set(max_units)
    try:
        yield
    finally:
        _remaining_units.reset(token)


def charge_cost(units: int) -> None:
    if (remaining := _remaining_units.get()) is not None:
        _remaining_units.set(remaining - units)
        if remaining < units:
            raise ScenarioError("the templates take too much work; simplify them, or 'where'")
