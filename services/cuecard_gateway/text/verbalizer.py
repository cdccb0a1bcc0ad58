"""Converts written text to the spoken form that a TTS receives."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cuecard_gateway.text.english.pipeline import verbalize_english
from cuecard_gateway.text.normalizer import normalize_caption


def verbalize_line(line: str, language: str, pronunciations: Mapping[str, str]) -> str:
    """Return the spoken form of an authored `line`, which may contain markup."""
    caption = normalize_caption(_apply_pronunciations(line, pronunciations).strip())
    return verbalize_caption(caption, language, {})


def verbalize_caption(
    caption: str, language: str, pronunciations: Mapping[str, str], preceding_text: str = ""
) -> str:
    """Return the spoken form of `caption`, which follows `preceding_text` in its reply.

    Markup is not decoded again, since that could produce words that no guard has checked.
    """
    text = _apply_pronunciations(caption, pronunciations)
    return verbalize_english(text, preceding_text) if language == "en" else text.strip()


def _apply_pronunciations(text: str, pronunciations: Mapping[str, str]) -> str:
    if not pronunciations:
        return text
    pattern, spoken_forms = _compile_pronunciations(tuple(pronunciations.items()))
    return pattern.sub(lambda match: spoken_forms[(match.lastindex or 0) - 1], text)


@lru_cache(maxsize=64)
def _compile_pronunciations(
    entries: tuple[tuple[str, str], ...],
) -> tuple[re.Pattern[str], list[str]]:
    """Return a pattern with one group for each entry, longest first, and the groups' texts."""
    ordered = sorted(entries, key=lambda entry: (-len(entry[0]), entry[0].islower()))
    alternatives = "|".join(_build_entry_pattern(written) for written, _ in ordered)
    return re.compile(alternatives), [spoken for _, spoken in ordered]


def _build_entry_pattern(written: str) -> str:
    """Match `written` as whole words, in any letter case if it has no capital."""
    # A sign, or a character of a script without spaces, needs no word boundary.
    start, end = (
        r"\b" if re.match(r"[^\W\u0e00-\u0e7f\u3040-\u9fff]", character) else ""
        for character in (written[0], written[-1])
    )
    words = r"\s+".join(map(re.escape, written.split()))
    return f"{start}((?{'i' if written.islower() else ''}:{words})){end}"
