"""Detects a command to stop a robot, in any supported language and anywhere in a sentence."""

import re
from functools import cache

from cuecard.language.locale import SUPPORTED_LANGUAGES, get_locale


def has_stop_command(text: str) -> bool:
    return bool(compile_stop_pattern().search(text))


@cache
def compile_stop_pattern() -> re.Pattern[str]:
    words = (word for language in SUPPORTED_LANGUAGES for word in get_locale(language).stops)
    return re.compile(rf"\b(?:{'|'.join(words)})\b", re.IGNORECASE)
