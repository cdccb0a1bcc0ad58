"""Parses an English request for the time or the date. Every word must be consumed."""

import re

from cuecard_prompt.skills.normalization import INQUIRY_PATTERN, WEEKDAY_PATTERN, remove_punctuation
from cuecard_prompt.skills.number_phrases import parse_number_phrase
from cuecard_prompt.skills.requests import ClockField, ClockRequest, DeclinedRequest
from cuecard_prompt.skills.time_zones import find_location

MAX_DAY_OFFSET = 36_500
_DAY = r"(?:date|day(?: of the (?:week|month))?|weekday|day and date|date and day)"
_NOUNS: dict[ClockField, str] = {
    "time": r"time(?: of day)?",
    "date": _DAY,
    "time_and_date": rf"(?:time and (?:the )?{_DAY}|{_DAY} and (?:the )?time)",
    "month": "month",
    "year": "year",
}
_COPULA = (
    r"(?:is it|it is|is this|are we (?:in|on)|we are (?:in|on)|do you have|have you got"
    r"|will it be|it will be|is it going to be|was it|it was)"
)
_IDIOMS = {"time": "how late is it", "date": rf"(?:is|was) it (?:a )?{WEEKDAY_PATTERN}"}
_QUESTIONS = {
    field: re.compile(
        rf"(?:what|which) {noun} {_COPULA}"
        rf"|(?:what (?:is|was) |(?:do you have|(?:have you |you )?got|i need) (?=the ))?"
        rf"(?:the )?(?:(?:current|exact|local|correct) )?{noun}"
        rf"|(?:what|which) (?:the )?{noun} (?:is|was|will be)|what will (?:the )?{noun} be"
        rf"|{_IDIOMS.get(field, '(?!)')}"
    )
    for field, noun in _NOUNS.items()
}
_NAMED_DAY_QUESTION = re.compile(rf"what (?:is|was)|(?:is|was) (?:a )?{WEEKDAY_PATTERN}")
_OTHER_SENSE = re.compile(
    r"(?:what is|give me|do you know) (?:time|day|weekday|month|year)"
    r"|(?:the )?(?:day|weekday|month|year)"
)
_INQUIRY = re.compile(rf"^{INQUIRY_PATTERN} (?:please )?")
_PRESENT = re.compile(r"\b(?:right now|now|currently|at the moment|exactly|here)\b")
_PAST = re.compile(r"\bwas\b")
_FUTURE = re.compile(r"\b(?:will|going)\b")
_NAMED_DAYS = {
    "the day after tomorrow": 2,
    "the day before yesterday": -2,
    "tomorrow": 1,
    "yesterday": -1,
    "today": 0,
}
_NAMED_DAY = re.compile(rf"\b(?:for |of )?({'|'.join(_NAMED_DAYS)})s?\b")
_COUNTED_DAYS = re.compile(
    r"(?P<question>.* (?:is|it|was|be|date|day))(?P<future> in)? (?P<count>[\w -]+?) "
    r"(?P<unit>day|week)s?(?: time)?(?: (?P<anchor>ago|from now|from today))?"
)
_LOCATION = re.compile(r"(?P<question>.+?) (?:over )?in (?P<name>(?:\S+ ){0,3}?\S+)(?: today)?")


def parse_clock_request(text: str) -> ClockRequest | DeclinedRequest | None:
    """Parse the output of `normalize_request`."""
    if _OTHER_SENSE.fullmatch(text := remove_punctuation(text)):
        return None
    question = _INQUIRY.sub("", text)
    if request := _parse_local_request(question):
        return request
    parts = set(map(_parse_local_request, question.split(" and ")))
    if parts == {ClockRequest("time"), ClockRequest("date")}:
        return ClockRequest("time_and_date")
    match = _LOCATION.fullmatch(_remove_matches(_PRESENT, question))
    if not (match and (request := _parse_local_request(match["question"]))):
        return None
    if location := find_location(match["name"]):
        return ClockRequest(request.field, request.day_offset, location.time_zone, location.name)
    # "Time in a bottle" and "what year is it in Star Wars" are left to the LLM.
    is_time_question = request.field == "time" and (question != text or text.startswith("what"))
    return DeclinedRequest("clock", "unknown_location") if is_time_question else None


def _parse_local_request(text: str) -> ClockRequest | None:
    question, day_offset = _extract_day_offset(text)
    question, offset = _remove_matches(_PRESENT, question), day_offset or 0
    # "What day was it?" refers to something that was said before.
    if (_PAST.search(question) and offset >= 0) or (_FUTURE.search(question) and offset <= 0):
        return None
    if day_offset is not None and _NAMED_DAY_QUESTION.fullmatch(question):
        return ClockRequest("date", offset)
    for field, pattern in _QUESTIONS.items():
        if pattern.fullmatch(question) and (field == "date" or not offset):
            return ClockRequest(field, offset)
    return None


def _extract_day_offset(text: str) -> tuple[str, int | None]:
    """Return `text` without its reference to a day, and that day's offset from today, if any."""
    if (match := _COUNTED_DAYS.fullmatch(text)) and (match["future"] or match["anchor"]):
        word = parse_number_phrase(
            "1" if match["count"] == "a" else match["count"].replace("-", " ")
        )
        if word and word.number and word.form != "ordinal":
            offset = word.number * (7 if match["unit"] == "week" else 1)
            if offset.denominator == 1 and 0 < offset <= MAX_DAY_OFFSET:
                return match["question"], int(-offset if match["anchor"] == "ago" else offset)
    if len(names := _NAMED_DAY.findall(text)) == 1:
        return _remove_matches(_NAMED_DAY, text), _NAMED_DAYS[names[0]]
    return text, None


def _remove_matches(pattern: re.Pattern[str], text: str) -> str:
    return " ".join(pattern.sub("", text).split())
