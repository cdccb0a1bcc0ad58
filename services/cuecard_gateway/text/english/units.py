"""Rules for units of measurement. The numbers stay in digits, for a later rule."""

import re

from cuecard_gateway.text.english.rules import (
    After,
    Before,
    Match,
    Rule,
    get_final_period,
    join_alternatives,
    parse_table,
)
from cuecard_gateway.text.english.spelling import NUMBER, NUMBER_START, spell_fraction

_PREFIXES = parse_table("n=nano, µ|μ=micro, m=milli, c=centi, k=kilo, M=mega, G=giga, T=tera")
# Each unit has the prefixes that are in common use, since others collide with words and codes.
_METRIC_UNITS = {
    "m": ("metre", "nµμmck"), "g": ("gram", "µμmk"), "l": ("litre", "mc"), "L": ("litre", "m"),
    "s": ("second", "nµμm"), "W": ("watt", "mkMG"), "Wh": ("watt hour", "kMG"), "V": ("volt", "mk"),
    "A": ("amp", "m"), "Ah": ("amp hour", "m"), "J": ("joule", "kM"), "N": ("newton", "k"),
    "Hz": ("hertz", "kMG"), "Pa": ("pascal", "kM"), "Ω": ("ohm", "kM"), "cal": ("calorie", "k"),
}  # fmt: skip
# An asterisk marks where the plural's "s" goes, if that is not at the end.
_UNITS = {
    prefix + symbol: _PREFIXES.get(prefix, "") + name
    for symbol, (name, prefixes) in _METRIC_UNITS.items()
    for prefix in ("", *prefixes)
} | parse_table(
    "in=inch, ft=foot, yd|yds=yard, mi=mile, oz=ounce, fl oz|fl. oz=fluid ounce, lb|lbs=pound,"
    "gal=gallon, qt=quart, tsp=teaspoon, tbsp|Tbsp=tablespoon, ha=hectare, kgs|Kg=kilogram,"
    "kms|Km=kilometre, mcg=microgram, sec|secs=second, min|mins=minute, h|hr|hrs=hour, wk|wks=week,"
    "mo|mos=month, yr|yrs=year, mph|MPH=mile* per hour, kph|kmh=kilometre* per hour, mol=mole,"
    "mpg=mile* per gallon, rpm|RPM=revolution* per minute, bpm|BPM=beat* per minute, dB=decibel,"
    "fps=frame* per second, psi=pound* per square inch, ppm=part* per million, atm=atmosphere,"
    "mmHg=millimetre* of mercury, kB|KB=kilobyte, MB=megabyte, GB=gigabyte, TB=terabyte, px=pixel,"
    "kbps|Kbps=kilobit* per second, Mbps=megabit* per second, Gbps=gigabit* per second, K=kelvin,"
    "hp=horsepower, cc=cubic centimetre, pt|pts=point, °=degree, °C|° C=degree* Celsius,"
    "°F|° F=degree* Fahrenheit, °N|° N=degree* north, °S|° S=degree* south, °E|° E=degree* east,"
    "°W|° W=degree* west, %=percent"
)
_IRREGULAR_PLURALS = {"foot": "feet", "inch": "inches"}
_INVARIANT_ENDINGS = ("hertz", "percent", "kelvin", "horsepower")
_POWERS = parse_table("^2|2|sq=square, ^3|3|cu=cubic")
_LENGTH = r"(?:[mck]?m|in|ft|yd|mi)"
_FRACTION = r"(?P<numerator>\d{1,3})/(?P<denominator>\d{1,3})"
_UNAMBIGUOUS_UNIT = r"(?:[mck]m|[mk]g|m[lL]|mph|kph|lbs|oz|tsp|tbsp|kWh?|°[CF]|m(?=/s|\^[23]))"
_RATE_NOUNS = (
    "second|minute|hour|day|night|week|month|year|person|adult|child|head|item|unit|litre|liter"
    "|gallon|mile|kilo|dozen|serving|ticket|page|visit|session"
)

UNIT = join_alternatives(_UNITS)
DIVISOR = rf"(?:{UNIT}(?:\^[23])?|{_RATE_NOUNS}|d|dL)(?!\w)"
AFTER_INDEFINITE_ARTICLE = Before(r"(?<!\d )an?|each|every")
BEFORE_NOUN = After(r"(?!(?:and|or|to|of|in|for|is|per|plus|minus|times|equals)\b)[a-z]")

_BEFORE_INCH_CONTEXT = After(r"(?:[.,;?!)]|\Z|(?:long|wide|tall|high|deep|thick|by|of|to|is)\b)")
_AFTER_OPENING_QUOTE = Before(r".*(?<![\w.,!?])[\"“][^\"”]*")
_AFTER_SINGULAR_WORD = Before(r"an?|one|per|each|every|nearest")
_AFTER_LABEL = Before(r"seat|row|gate|room|flat|apartment|platform|class|bus|number|form|section")
_BEFORE_CURRENT_CONTEXT = After(r"[.,;?!)]|\Z|(?:of|current|fuse|flows|through|and|at)\b")


def _name_unit(symbol: str, *, is_plural: bool) -> str:
    name = _UNITS[symbol]
    if not is_plural or name.endswith(_INVARIANT_ENDINGS):
        return name.replace("*", "")
    return name.replace("*", "s") if "*" in name else _IRREGULAR_PLURALS.get(name, f"{name}s")


def spell_divisor(divisor: str) -> str:
    """Return "per second squared" for "s^2"."""
    symbol, _, exponent = divisor.partition("^")
    name = (_UNITS | {"d": "day", "dL": "decilitre"}).get(symbol, symbol).replace("*", "")
    if exponent and re.fullmatch(_LENGTH, symbol):
        return f"per {_POWERS[exponent]} {name}"
    return f"per {name}" + {"": "", "2": " squared", "3": " cubed"}[exponent]


def _is_unit(match: Match) -> bool:
    """Return whether a symbol that is also a word or a letter is a unit in this context."""
    symbol, is_spaced = match["unit"], bool(match["gap"])
    if symbol == "in":
        return bool(match["period"] or match["power"] or match["prefix"]) or (
            not is_spaced or _BEFORE_INCH_CONTEXT.is_found(match)
        )
    if symbol in ("A", "K"):
        return is_spaced and (symbol == "K" or _BEFORE_CURRENT_CONTEXT.is_found(match))
    return not (len(symbol) == 1 and symbol.isupper() and _AFTER_LABEL.is_found(match))


def _spell_quantity(match: Match) -> str | None:
    if not _is_unit(match):
        return None
    number, symbol = match["number"], match["unit"]
    is_adjective = match["gap"] == "-" or (
        AFTER_INDEFINITE_ARTICLE.is_found(match) and BEFORE_NOUN.is_found(match)
    )
    is_proper_fraction = not match["whole"] and int(match["numerator"] or 0) < int(
        match["denominator"] or 0
    )
    name = _name_unit(symbol, is_plural=not (number == "1" or is_adjective or is_proper_fraction))
    if power := match["power"] or match["prefix"]:
        name = f"{_POWERS[power]} {name}"
    if is_proper_fraction:
        number = _spell_portion(match, name)
    divisor = f" {spell_divisor(match['divisor'])}" if match["divisor"] else ""
    return f"{number} {name}{divisor}{get_final_period(match)}"


def _spell_portion(match: Match, noun: str) -> str:
    """Return the words before `noun` in "half a cup" or "three quarters of an inch"."""
    words = spell_fraction(int(match["numerator"]), int(match["denominator"]))
    if AFTER_INDEFINITE_ARTICLE.is_found(match):
        return words.removeprefix("one ")
    article = "an" if noun.startswith(("inch", "ounce", "hour", "amp", "ohm")) else "a"
    return f"half {article}" if words == "one half" else f"{words} of {article}"


def _spell_lone_unit(match: Match) -> str:
    name = _name_unit(match["unit"], is_plural=not _AFTER_SINGULAR_WORD.is_found(match))
    power = f"{_POWERS[match['power']]} " if match["power"] else ""
    return power + name + (f" {spell_divisor(match['divisor'])}" if match["divisor"] else "")


RULES = [
    Rule(rf"{NUMBER_START}(\d)['’′] ?(\d\d?)(?:[\"”″]|''|(?!\w))", r"\1ft \2in"),
    Rule(
        rf"{NUMBER_START}({NUMBER})[\"”″]",
        lambda match: None if _AFTER_OPENING_QUOTE.is_found(match) else f"{match[1]}in",
    ),
    Rule(r"(?<=\dh)(\d\d)m?\b|(?<=\dh )(\d\d?)m\b", r"\1\2 min"),
    Rule(
        rf"{NUMBER_START}(?<!\^)(?P<number>(?P<whole>\d{{1,6}} (?=\d{{1,3}}/))?{_FRACTION}"
        rf"|{NUMBER}(?: (?:thousand|million|billion|trillion))?)(?P<gap>[ -]?)"
        rf"(?:(?P<prefix>sq|cu)\.? ?)?(?P<unit>{UNIT})"
        r"(?:(?:(?<=m|t|n|d|i))(?P<power>\^[23]|[23]))?"
        rf"(?:/(?P<divisor>{DIVISOR}))?(?![\w'’])"
        r"(?P<period>(?<=in|ft|oz|lb|bs|sp|hr|rs|mi|yd|al|ec)\.(?= [a-z\d]))?",
        _spell_quantity,
    ),
    Rule(
        rf"{NUMBER_START}(?<!\d ){_FRACTION} "
        r"(?P<noun>cup|teaspoon|tablespoon|mile|inch|hour|pound)\b",
        lambda match: f"{_spell_portion(match, match['noun'])} {match['noun']}",
    ),
    Rule(
        rf"(?<!\w)(?<!\A)(?P<unit>{_UNAMBIGUOUS_UNIT})(?P<power>\^[23])?"
        rf"(?:/(?P<divisor>{DIVISOR}))?(?![\w-])",
        _spell_lone_unit,
    ),
    Rule(rf"(?<=[a-z]s)/((?:{_RATE_NOUNS}|hr?|min|sec)\b)", lambda match: spell_divisor(match[1])),
]
