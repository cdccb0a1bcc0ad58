"""Prints results to standard output, as text or JSON, and notices to standard error."""

import json
import re
import sys
from typing import Annotated, Any

from typer import Option

JsonOption = Annotated[bool, Option("--json", help="Print one JSON object per line.")]

# Text from a model or a file must not send escape sequences to the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_result(text: str, fields: dict[str, Any], *, as_json: bool) -> None:
    print(json.dumps(fields) if as_json else _CONTROL_CHARACTERS.sub("", text), flush=True)


def print_notice(text: str) -> None:
    print(_CONTROL_CHARACTERS.sub("", text), file=sys.stderr, flush=True)
