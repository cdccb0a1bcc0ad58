"""Parses a time of day, so that "half past ten" selects the choice "10:30 am"."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Literal, NamedTuple

from cuecard.language.answer_tagger import PhraseTable, normalize_words
from cuecard.language.locale import get_locale
from cuecard.language.number_parser import AND_WORDS
from cuecard.language.tokenizer import NumberForm, Word

MINUTES_ON_DIAL = 12 * 60
MAX_TIME_WORDS = 10
_DOTTED_PERIOD = re.compile(r"(?<![^\W\d])([ap])\. ?m\b\.?", re.IGNORECASE)
_SEPARATED_TIME = re.compile(r"(?<![\d.:])(\d\d?)[:.-]([0-5]\d)(?![.:]?\d)")
_PADDING = (Word("", -1),) * MAX_TIME_WORDS
type Period = Literal["am", "pm"]


class ClockTime(NamedTuple):
    """A time of day, of which either part may be unstated."""

    minutes: int | None
    """The minutes after twelve o'clock."""
    period: Period | None

    def is_compatible(self, other: ClockTime) -> bool:
        if self.minutes is None:
            return self.period == other.period
        periods = {self.period, other.period} - {None}
        return self.minutes == other.minutes and len(periods) < 2

    def get_minutes_of_day(self) -> int | None:
        if self.minutes is None or self.period is None:
            return None
        return self.minutes + MINUTES_ON_DIAL * (self.period == "pm")

    def format_key(self) -> str:
        return f"{self.minutes}@{self.period}"


class TimeMatch(NamedTuple):
    """A time at some index in a list of words."""

    time: ClockTime
    length: int
    is_explicit: bool
    """The words cannot be a plain number."""


def remove_period_dots(text: str) -> str:
    """Rewrite "p.m." as "pm", since a dot would end the clause."""
    return _DOTTED_PERIOD.sub(r"\1m", text)


def split_clock_digits(text: str) -> str:
    """Rewrite "10:30", "10.30" and "10-30" as "10 30"."""
    return _SEPARATED_TIME.sub(r"\1 \2", text)


class TimeParser:
    """Parses times in one language."""

    def __init__(self, language: str) -> None:
        locale = get_locale(language)
        times = locale.times

        def build_table[T](entries: dict[str, T]) -> PhraseTable[T]:
            return PhraseTable({normalize_words(key, language): entries[key] for key in entries})

        periods: dict[str, Period] = dict.fromkeys(times.am, "am")
        periods.update(dict.fromkeys(times.pm, "pm"))
        self._periods = build_table(periods)
        self._hour_words = build_table(dict.fromkeys(times.hours))
        self._offsets = build_table(times.offsets)
        self._directions = build_table(dict.fromkeys(times.past, 1) | dict.fromkeys(times.to, -1))
        self._named_hours = times.named_hours
        self._minute_links = {*locale.numbers.zeros, "0", AND_WORDS.get(language)}
        self._prepositions = locale.grammar["prepositions"]

    def replace_times(
        self, words: Sequence[Word], known_times: Collection[ClockTime]
    ) -> list[Word]:
        """Replace each time with one word: the key of the only compatible one of `known_times`.

        A bare hour has the form `digits`, since its minutes may follow.
        """
        replaced: list[Word] = []
        index = 0
        while index < len(words):
            word, match = words[index], self._parse_time(words, index)
            if match:
                times = [time for time in known_times if match.time.is_compatible(time)]
                times = [match.time] if match.time in known_times else times
                if len(times) == 1:
                    form: NumberForm = "plain" if match.is_explicit else "digits"
                    word = Word(times[0].format_key(), word.clause, form=form)
                elif match.length > 1:
                    word = Word(f"{match.time.format_key()}?", word.clause)
            replaced.append(word)
            index += match.length if match else 1
        return replaced

    def find_times(self, words: Sequence[Word]) -> list[TimeMatch]:
        matches, index = [], 0
        while index < len(words):
            if match := self._parse_time(words, index):
                matches.append(match)
            index += match.length if match else 1
        return matches

    def _parse_time(self, all_words: Sequence[Word], start: int) -> TimeMatch | None:
        clause = all_words[start].clause
        window = all_words[start : start + MAX_TIME_WORDS]
        words = (*(word for word in window if word.clause == clause), *_PADDING)
        index, offset = self._parse_offset(words)
        hour_text = words[index].text
        hour = self._named_hours.get(hour_text, _get_integer(words[index]))
        if hour is None:
            length, lone_period = self._periods.find_longest(words, 0) or (0, None)
            # "The afternoon" is a time, but not "good afternoon" or "I am".
            return TimeMatch(ClockTime(None, lone_period), length, False) if length > 1 else None
        index, minute = index + 1, 0
        if hour >= 100:  # Whisper writes "1030" for "ten thirty".
            hour, minute = divmod(hour, 100)
        elif not offset:
            index, minute = self._parse_minute(words, index)
        if hour > 24 or minute > 59:
            return None
        index += (self._hour_words.find_longest(words, index) or (0,))[0]
        length, period = self._periods.find_longest(words, index) or (0, None)
        is_named = hour_text in self._named_hours
        if period is None and (is_named or hour > 12 or hour_text.startswith("0")):
            period = "pm" if 12 * 60 <= hour * 60 + offset < 24 * 60 else "am"
        is_explicit = index + length > 1 or is_named
        previous = all_words[start - 1] if start else _PADDING[0]
        follows_word = previous.clause == clause and previous.text not in self._prepositions
        if hour_text == "1" and follows_word and not is_explicit:  # "The 2 pm one".
            return None
        minutes = (hour * 60 + minute + offset) % MINUTES_ON_DIAL
        return TimeMatch(ClockTime(minutes, period), index + length, is_explicit)

    def _parse_offset(self, words: Sequence[Word]) -> tuple[int, int]:
        """Return the word count and the minutes of a leading "half past" or "ten to"."""
        minutes, direction = _get_integer(words[0]), self._directions.find_longest(words, 1)
        # "Nine to five" is a range.
        if minutes and direction and minutes < 30 and minutes % 5 == 0:
            return 1 + direction[0], minutes * direction[1]
        return self._offsets.find_longest(words, 0) or (0, 0)

    def _parse_minute(self, words: Sequence[Word], index: int) -> tuple[int, int]:
        """Return the next index, and the minute that starts at `index` or else 0."""
        has_link = words[index].text in self._minute_links
        word = words[index + has_link]
        minute = _get_integer(word)
        if minute is None or not (has_link or len(word.text) == 2):
            return index, 0
        return index + has_link + 1, minute


@cache
def get_time_parser(language: str) -> TimeParser:
    return TimeParser(language)


def _get_integer(word: Word) -> int | None:
    return int(word.text) if word.text.isdecimal() else None
