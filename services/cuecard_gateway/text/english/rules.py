"""The rewrite rule, and the context tests that select between two readings.

Every pattern has bounded repetition or a single start position, so rewriting takes linear time.
"""

import re
from collections.abc import Callable, Iterable

CONTEXT_CHARACTERS = 60

type Match = re.Match[str]

_SENTENCE_START = re.compile(r"\Z|\s+[\"“]?[A-Z]")


class Rule:
    """Replaces each match of a pattern with a template or a function's result, unless None."""

    def __init__(self, pattern: str, replacement: str | Callable[[Match], str | None]) -> None:
        self._pattern = re.compile(pattern)
        self._replacement = replacement

    def rewrite_text(self, text: str, start_index: int) -> str:
        """Rewrite `text` from `start_index`. The text before it is context, and is unchanged."""
        parts, index, replacement = [], 0, self._replacement
        for match in self._pattern.finditer(text, start_index):
            words = (
                match.expand(replacement) if isinstance(replacement, str) else replacement(match)
            )
            if words is None:
                continue
            start, end = match.span()
            has_gap = start == index or text[start - 1] in " (\"'“‘-/^"
            parts += [text[index:start], "" if has_gap else " ", words]
            if text[end : end + 1] not in " .,;:!?)\"'”’-":
                parts.append(" ")
            index = end
        return "".join(parts) + text[index:] if parts else text


class Before:
    """A pattern that must end where a match starts."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(rf"(?<!\w)(?:{pattern}) ?\Z", re.IGNORECASE)

    def is_found(self, match: Match) -> bool:
        start = match.start()
        return bool(self._pattern.search(match.string, max(0, start - CONTEXT_CHARACTERS), start))


class After:
    """A pattern that must start where a match ends."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(rf" ?(?:{pattern})", re.IGNORECASE)

    def is_found(self, match: Match) -> bool:
        end = match.end()
        return bool(self._pattern.match(match.string, end, end + CONTEXT_CHARACTERS))


AFTER_BETWEEN = Before("between")


def join_alternatives(literals: Iterable[str]) -> str:
    """Return a pattern that matches the longest possible one of `literals`."""
    return f"(?:{'|'.join(map(re.escape, sorted(literals, key=len, reverse=True)))})"


def parse_table(table: str) -> dict[str, str]:
    """Parse comma-separated entries such as `hr|hrs=hour` into a mapping."""
    entries = (entry.strip().rpartition("=") for entry in table.split(","))
    return {key: value for keys, _, value in entries for key in keys.split("|")}


def get_final_period(match: Match) -> str:
    """Return the period of the abbreviation that ends `match`, if it also ends a sentence."""
    is_final = match[0].endswith(".") and _SENTENCE_START.match(match.string, match.end())
    return "." if is_final else ""
