"""Finds the time zone of a city or a country, in the tables of the IANA database."""

import re
from collections import Counter
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from cuecard.language.tokenizer import fold_text

_COUNTRY_NAMES = {
    "GB": ("United Kingdom", "UK", "Britain", "England", "Scotland", "Wales"),
    "US": ("United States", "USA"),
    "KR": ("South Korea",),
    "KP": ("North Korea",),
    "NL": ("Netherlands", "Holland"),
}
_MAINLAND_ZONES = (
    "Europe/Berlin",
    "Europe/Madrid",
    "Europe/Lisbon",
    "Asia/Shanghai",
    "Pacific/Auckland",
)
"""The zones that stand for a country which has several."""


class Location(NamedTuple):
    """A time zone and its name in a reply, which has the country since city names recur."""

    time_zone: str
    name: str


def find_location(name: str) -> Location | None:
    """Return the city that names a time zone, or the country that has only one."""
    return _load_locations().get(_normalize_name(name))


@cache
def _load_locations() -> dict[str, Location]:
    countries = {code: (name,) for code, name in _read_table("iso3166.tab")} | _COUNTRY_NAMES
    rows = _read_table("zone.tab")
    zone_counts = Counter(code for code, *_ in rows)
    locations = {"utc": Location("UTC", "UTC"), "gmt": Location("GMT", "GMT")}
    for code, _, time_zone, *_ in rows:
        city, country_names = time_zone.rpartition("/")[2].replace("_", " "), countries[code]
        is_city_state = city == country_names[0]
        location = Location(time_zone, city if is_city_state else f"{city}, {country_names[0]}")
        names = [city, f"{city} city", *(f"{city} {country}" for country in country_names)]
        names += country_names if zone_counts[code] == 1 or time_zone in _MAINLAND_ZONES else ()
        locations |= dict.fromkeys(map(_normalize_name, names), location)
    return locations


def _read_table(file_name: str) -> list[list[str]]:
    lines = (files("tzdata") / "zoneinfo" / file_name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def _normalize_name(name: str) -> str:
    return re.sub(r"\bthe\b|\W", "", fold_text(name).replace("&", "and"))
