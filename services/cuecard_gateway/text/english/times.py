"""Rules for times of day, durations and ratios, which share the colon."""

from cuecard_gateway.text.english.rules import (
    AFTER_BETWEEN,
    After,
    Before,
    Match,
    Rule,
    get_final_period,
)
from cuecard_gateway.text.english.spelling import (
    NUMBER_START,
    spell_cardinal,
    spell_letters,
    spell_pair,
)

MERIDIEM = r"(?i:[ap]\.m\b\.?|[ap]m\b)"
_CLOCK = r"(?:2[0-4]|[01]?\d)[:.][0-5]\d"
_HOUR = r"(?:1[0-2]|0?[1-9])"

_AFTER_RATIO_WORD = Before(r"(?:ratios?|scale|odds|simplify|proportion|mix)\b[^.!?]*")
_BEFORE_RATIO_WORD = After(r"(?:ratio|scale)\b")
_AFTER_TIME_WORD = Before(r"(?:opens?|closes?|starts?|begins?|leaves?|departs?|arrives?|ends?) at")
_BEFORE_OCLOCK = After(r"(?:o['’]clock|noon|midnight)")


def _spell_time(match: Match) -> str | None:
    hour, minutes, meridiem = int(match["hour"]), match["minutes"] or "00", match["meridiem"]
    if meridiem:
        words = [spell_cardinal(hour), spell_pair(minutes) if int(minutes) else ""]
        letters = spell_letters(meridiem.replace(".", "")) + get_final_period(match)
        return " ".join(filter(None, [*words, letters]))
    if match["separator"] == "." and not _AFTER_TIME_WORD.is_found(match):
        return None
    if _AFTER_RATIO_WORD.is_found(match) or _BEFORE_RATIO_WORD.is_found(match):
        return None
    if not (hour or int(minutes)):
        return "midnight"
    # A 24-hour time is not converted, since the conversion could be the answer to a question.
    if int(minutes) or hour > 12:
        return f"{spell_cardinal(hour)} {spell_pair(minutes)}"
    return spell_cardinal(hour) + ("" if _BEFORE_OCLOCK.is_found(match) else " o'clock")


def _join_time_range(match: Match) -> str:
    # In "9:00-11:00 am", the first time has no "o'clock".
    start = match[1].removesuffix(":00") if match["meridiem"] else match[1]
    return f"{start} {'and' if AFTER_BETWEEN.is_found(match) else 'to'}"


def _spell_duration(match: Match) -> str:
    parts = [
        f"{spell_cardinal(value)} {unit}{'s' * (value != 1)}"
        for value, unit in zip(map(int, match.groups()), ("hour", "minute", "second"), strict=True)
        if value
    ]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:]))) or "zero seconds"


RULES = [
    Rule(
        rf"{NUMBER_START}((?:{_CLOCK}|{_HOUR}) ?{MERIDIEM}|\d\d?:\d\d|noon"
        rf"|(?:{_CLOCK}|{_HOUR})(?= ?[-–—] ?(?:\d\d?:\d\d|[\d.]{{1,5}} ?{MERIDIEM}))) ?[-–—] ?"
        rf"(?=[\d:.]{{1,5}} ?(?P<meridiem>{MERIDIEM})|\d|noon|midnight|late|close)",
        _join_time_range,
    ),
    Rule(rf"{NUMBER_START}(\d\d?):([0-5]\d):([0-5]\d)\b(?! ?{MERIDIEM}|:\d)", _spell_duration),
    Rule(
        rf"{NUMBER_START}(?P<hour>2[0-4]|[01]?\d)"
        rf"(?:(?P<separator>[:.])(?P<minutes>[0-5]\d)(?::00)?(?![:.,]?\d)|(?= ?{MERIDIEM}))"
        rf"(?: ?(?P<meridiem>{MERIDIEM}))?",
        _spell_time,
    ),
    Rule(
        r"\b0(\d)([0-5]\d)(?= (?:hours|hrs)\b)",
        lambda match: f"oh {spell_cardinal(int(match[1]))} {spell_pair(match[2])}",
    ),
    Rule(r"(?<=\d)(?::| : )(?=\d)", "to"),
]
