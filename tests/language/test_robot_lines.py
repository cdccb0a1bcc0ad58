"""Tests the lines that a robot speaks against the code that uses them."""

import ast
from pathlib import Path
from string import Formatter
from typing import get_args

from cuecard.language.locale import get_locale
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import CoveragePatternKind

SERVICES_DIRECTORY = Path(__file__).parents[2] / "services"


def list_keys(expression):
    match expression:
        case ast.Constant(key):
            return [key]
        case ast.IfExp(_, first, second):
            return list_keys(first) + list_keys(second)
        case ast.JoinedStr([ast.Constant("pattern_"), _]):
            return [f"pattern_{kind}" for kind in get_args(CoveragePatternKind)]
        case ast.Name("reason"):  # `RefusalError` forwards its own parameter.
            return []
    raise AssertionError(f"the key {ast.unparse(expression)} is not a literal")


def find_uses():
    """Yield the key and the argument names of each call that formats a line."""
    for path in SERVICES_DIRECTORY.rglob("*.py"):
        source = path.read_text()
        if "format_robot_line" in source or "RefusalError" in source:
            for node in ast.walk(ast.parse(source)):
                match node:
                    case ast.Call(ast.Name("format_robot_line" | "RefusalError"), [key], keywords):
                        names = frozenset(keyword.arg for keyword in keywords)
                        yield from ((name, names) for name in list_keys(key))


def test_each_key_in_use_has_a_line_with_its_arguments_and_no_line_is_unused():
    expected = {
        (key, frozenset(name for _, name, _, _ in Formatter().parse(line) if name))
        for key, line in get_locale("en").robot_lines.items()
        if key != "stop_substitute"
    }
    assert set(find_uses()) == expected


def test_a_line_never_contains_a_stop_command():
    line = format_robot_line("next_step", action="go to the bus stop")
    assert line == "Now I will go to the bus pause."
