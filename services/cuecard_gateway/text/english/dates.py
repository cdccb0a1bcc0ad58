"""Rules for dates, weekdays, years and decades."""

import re

from cuecard_gateway.text.english.rules import (
    AFTER_BETWEEN,
    After,
    Before,
    Match,
    Rule,
    get_final_period,
    join_alternatives,
)
from cuecard_gateway.text.english.spelling import (
    NUMBER_START,
    pluralize_number,
    spell_cardinal,
    spell_letters,
    spell_ordinal,
    spell_pair,
    spell_year,
)
from cuecard_gateway.text.english.units import UNIT

# The `calendar` module's names depend on the process's locale.
_MONTH_NAMES = re.findall(
    r"\w+", "January February March April May June July August September October November December"
)
_WEEKDAY_NAMES = re.findall(r"\w+", "Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
_MONTHS = {key: name for name in _MONTH_NAMES for key in (name, name[:3])} | {"Sept": "September"}
_WEEKDAYS = {key: name for name in _WEEKDAY_NAMES for key in (name, name[:3])}
_WEEKDAYS |= {"Tues": "Tuesday", "Weds": "Wednesday", "Thur": "Thursday", "Thurs": "Thursday"}
_FULL_NAMES = _MONTHS | _WEEKDAYS
_AMBIGUOUS_NAMES = ("Jan", "Mar", "Jun", "Mon", "Wed", "Sat", "Sun")

MONTH = rf"{join_alternatives(_MONTHS)}\b"
WEEKDAY = rf"{join_alternatives(_WEEKDAYS)}\b"
_NAME = rf"(?:{MONTH}|{WEEKDAY})"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b(?![:.,]\d)"
_DAYS = rf"(?P<days>{_DAY}(?:(?: ?[-–] ?| (?:to|and|or) ){_DAY}(?! {MONTH}))?)"
_YEAR = r"(?:1\d|20)\d\d"
_OPTIONAL_YEAR = rf"(?:(?P<separator>,? )(?P<year>{_YEAR})\b(?![:.,]\d))?"
_ERA = r"(?:BCE?|AD|CE)\b|B\.C\.(?:E\.)?|A\.D\.|C\.E\."

_AFTER_THE = Before("the")
_AFTER_DATE_WORD = Before(
    rf"(?-i:{_NAME})\.?(?: ?[-–/,&]| to| and| or| through)|on|every|until|next|last|closed|open|in"
)
_BEFORE_DATE = After(rf"(?:[-–/,&:]|to|and|or|through)? ?(?:(?-i:{_NAME})|\d)")
_AFTER_YEAR_WORD = Before(
    rf"in|since|year|until|till|circa|during|established|(?-i:{MONTH})|spring|summer|autumn|fall"
    r"|winter|early|late|mid-?|class of|©"
)
_AFTER_WEAK_YEAR_WORD = Before(
    r"(?:from|to|by|of|around|before|after|between|and|or|the|an?|was|(?-i:[A-Z]\w+),?) ?|\w+ \("
)
_BEFORE_YEAR_WORD = After(r"(?:was|saw|marked|is when|is the year)\b")
_AFTER_DEADLINE_WORD = Before(r"due|dated?:?|until|(?:is|closed|back|open|starts|ends|born) on")
_AFTER_QUANTITY_WORD = Before(
    r"(?:plus|minus|times|equals|(?:divided|multiplied) by|add|subtract|round|than|number|over"
    r"|(?:answer|total|sum|score) (?:is|was|of)|(?:half|percent|digits?|value) (?:of|in)|scored?"
    r"|costs?|about|what is|count to)|.*[-+×÷=<>−$£€¥₹#/^]"
)
_BEFORE_UNIT = After(
    rf"(?-i:{UNIT})(?!\w)|[%°+×÷=<>−/^]|(?:plus|minus|times|divided|multiplied|percent)\b"
)
_BEFORE_PLURAL_NOUN = After(
    r"(?-i:(?!(?:was|has|as|its|does|perhaps|always|marks|thanks)\b)[a-z]+[^\Wisu]s"
    r"|people|children|men|women|feet|square|more|per|years?)\b"
)
_BEFORE_COUNT = After(r"%|[ap]\.?m\b|(?:people|times|days|years|percent)\b")
_AFTER_PLURAL_WORD = Before(
    r"the|his|her|their|your|my|our|early|late|mid-?|low|high|many|(?:under|over)-?"
    r"|\d+['’]?s(?:,| and| or)|count\w*(?: \w+){0,3} (?:in|by)"
)


def _spell_days(days: str, article: str) -> str:
    days = re.sub(" ?[-–] ?", " to ", days)
    return re.sub(r"(\d+)\w*", lambda day: article + spell_ordinal(int(day[1])), days)


def _spell_optional_year(match: Match) -> str:
    return match["separator"] + spell_year(int(match["year"])) if match["year"] else ""


def _spell_day_first(match: Match) -> str:
    days = _spell_days(match["days"], "the ")
    days = days.removeprefix("the ") if _AFTER_THE.is_found(match) else days
    year = _spell_optional_year(match) or get_final_period(match)
    return f"{days} of {_MONTHS[match['month']]}{year}"


def _spell_month_first(match: Match) -> str | None:
    if not match["year"] and _BEFORE_COUNT.is_found(match):
        return None
    days = _spell_days(match["days"], "")
    return f"{_MONTHS[match['month']]} {match['article'] or ''}{days}{_spell_optional_year(match)}"


def _spell_numeric_date(match: Match) -> str | None:
    first, second, third = match["first"], match["second"], match["third"]
    is_iso = len(first) == 4
    year, day, month = (
        (first, int(third), int(second)) if is_iso else (third, int(first), int(second))
    )
    if len(year) != 4 and (len(year) != 2 or match["separator"] != "/"):
        return None
    year_words = spell_year(int(year)) if len(year) == 4 else spell_pair(year)
    if not (1 <= min(day, month) <= 12 and max(day, month) <= 31) or (is_iso and month > 12):
        return None
    if month > 12:
        return f"{_format_date(month, day, is_month_first=True)}, {year_words}"
    if not is_iso and day <= 12 and day != month:  # The order is unknown, so no month is named.
        return f"{spell_cardinal(day)}, {spell_cardinal(month)}, {year_words}"
    words = f"{_format_date(day, month, is_month_first=False)} {year_words}"
    return words.removeprefix("the ") if _AFTER_THE.is_found(match) else words


def _spell_day_and_month(match: Match) -> str | None:
    """Spell "due 12/25" as a date, if only one of its numbers can be the month."""
    month, day = sorted(map(int, match.groups()))
    if not (1 <= month <= 12 < day <= 31 and _AFTER_DEADLINE_WORD.is_found(match)):
        return None
    return _format_date(day, month, is_month_first=int(match[1]) == month)


def _format_date(day: int, month: int, *, is_month_first: bool) -> str:
    month_name, ordinal = _MONTH_NAMES[month - 1], spell_ordinal(day)
    return f"{month_name} {ordinal}" if is_month_first else f"the {ordinal} of {month_name}"


def _expand_name(match: Match) -> str | None:
    if match[1] in _AMBIGUOUS_NAMES and (
        _AFTER_THE.is_found(match)
        or not (_AFTER_DATE_WORD.is_found(match) or _BEFORE_DATE.is_found(match))
    ):
        return None
    return _FULL_NAMES[match[1]] + get_final_period(match)


def _spell_year_range(match: Match) -> str | None:
    first, last = match["first"], match["last"]
    is_ascending = int(first[: 4 - len(last)] + last) > int(first)
    if not is_ascending or _is_quantity(match):
        return None
    last_words = spell_year(int(last)) if len(last) == 4 else spell_pair(last)
    joiner = "and" if AFTER_BETWEEN.is_found(match) else "to"
    return f"{spell_year(int(first))} {joiner} {last_words}"


def _is_quantity(match: Match) -> bool:
    return (
        _BEFORE_UNIT.is_found(match)
        or _AFTER_QUANTITY_WORD.is_found(match)
        or (_BEFORE_PLURAL_NOUN.is_found(match) and not _AFTER_YEAR_WORD.is_found(match))
    )


def _spell_lone_year(match: Match) -> str | None:
    year = int(match[0])
    is_likely = (
        year >= 1700
        or _BEFORE_YEAR_WORD.is_found(match)
        or _AFTER_YEAR_WORD.is_found(match)
        or _AFTER_WEAK_YEAR_WORD.is_found(match)
    )
    return spell_year(year) if is_likely and not _is_quantity(match) else None


def _spell_year_with_era(match: Match) -> str:
    years = " to ".join(spell_year(int(year)) for year in re.findall(r"\d+", match["years"]))
    era = spell_letters(match["era"].replace(".", ""))
    is_era_first = match.start("era") < match.start("years")
    return f"{era} {years}" if is_era_first else f"{years} {era}{get_final_period(match)}"


def _spell_plural_number(match: Match) -> str | None:
    if match[0][0].isdigit() and len(match[1]) < 4 and not _AFTER_PLURAL_WORD.is_found(match):
        return None  # "30s" is a duration.
    return pluralize_number(spell_year(int(match[1]))).removeprefix("one ")


NAME_RULES = [
    Rule(rf"\b({_NAME}\.?) ?[-–] ?(?={_NAME})", r"\1 to"),
    Rule(
        rf"\b({join_alternatives(set(_FULL_NAMES) - set(_FULL_NAMES.values()))})\b\.?", _expand_name
    ),
]
DATE_RULES = [
    Rule(
        rf"{NUMBER_START}(?<!\d[-/])(?P<first>\d\d?|{_YEAR})(?P<separator>[-/.])(?P<second>\d\d?)"
        r"(?P=separator)(?P<third>\d{1,4})\b(?![-/.]\d)",
        _spell_numeric_date,
    ),
    Rule(rf"{NUMBER_START}(\d\d?)/(\d\d?)\b(?!/)", _spell_day_and_month),
    Rule(rf"\b({_DAY} {MONTH}|{MONTH} {_DAY}) ?[-–] ?(?={_DAY} {MONTH}|{MONTH})", r"\1 to"),
    Rule(
        rf"{NUMBER_START}(?P<days>{_DAY}(?:(?: ?[-–] ?| (?:to|and|or) ){_DAY})?)(?: of)? "
        rf"(?P<month>{MONTH})(?:(?<=Jan|Mar|Jun)\.)?{_OPTIONAL_YEAR}",
        _spell_day_first,
    ),
    Rule(rf"\b(?P<month>{MONTH})\.? (?P<article>the )?{_DAYS}{_OPTIONAL_YEAR}", _spell_month_first),
]
YEAR_RULES = [
    Rule(r"(?<=\d0s) ?[-–] ?(?=\d{1,3}0s)", "to"),
    Rule(
        rf"{NUMBER_START}(?P<years>\d{{1,4}}(?: ?[-–] ?\d{{1,4}})?) ?(?P<era>{_ERA})",
        _spell_year_with_era,
    ),
    Rule(r"\b(?P<era>AD|A\.D\.) ?(?P<years>\d{1,4})\b", _spell_year_with_era),
    Rule(r"(?<![\w.,$£€])['’]?(\d{1,3}0|\d\d?)['’]?s\b", _spell_plural_number),
    Rule(r"(?<!\S)['’](\d\d)\b(?!['’])", lambda match: spell_pair(match[1])),
    Rule(
        rf"{NUMBER_START}(?P<first>{_YEAR})(?: ?[-–—] ?|/)(?P<last>{_YEAR}|\d\d)\b(?![-.,]\d)",
        _spell_year_range,
    ),
    Rule(rf"{NUMBER_START}{_YEAR}\b(?![.,:]\d| ?[-–] ?\d)", _spell_lone_year),
]
