"""Formats what a robot says, from the `robot_lines` table of the English locale."""

from cuecard.language.locale import FALLBACK_LANGUAGE, get_locale
from cuecard.language.stop_commands import compile_stop_pattern


def format_robot_line(key: str, /, **arguments: object) -> str:
    """Return the line for `key`, without stop commands, which the robot would hear and obey."""
    lines = get_locale(FALLBACK_LANGUAGE).robot_lines
    return compile_stop_pattern().sub(lines["stop_substitute"], lines[key].format(**arguments))
