"""Defines the errors that a scenario can raise at run time."""

import difflib
from collections.abc import Iterable

from cuecard.errors import InvalidArgumentError


class ScenarioError(InvalidArgumentError):
    """A template or condition cannot be evaluated. The message never contains user speech."""


class UnknownNameError(ScenarioError):
    """A template refers to a variable that is not in scope."""

    def __init__(self, name: str, known_names: Iterable[str]) -> None:
        close_matches = difflib.get_close_matches(name, list(known_names), 1)
        hint = (
            f"did you mean '{close_matches[0]}'?"
            if close_matches
            else "add it to 'variables', or quote it"
        )
        super().__init__(f"'{name[:70]}' has no value; {hint}")
