"""Rules for email addresses, URLs, file names and dotted numbers."""

import re

from cuecard_gateway.text.english.rules import Match, Rule, parse_table
from cuecard_gateway.text.english.spelling import spell_digits, spell_letters, spell_number

_SIGNS = parse_table(
    ".=dot, @=at, _=underscore, -=dash, +=plus, /=slash, \\=backslash, :=colon, ?=question mark,"
    "==equals, &=and, #=hash, %=percent, ~=tilde"
)
_SUFFIXES = (
    "com|org|net|edu|gov|info|io|ai|app|dev|co|uk|us|eu|ca|au|nz|ie|de|fr|hr|tv|example|museum"
    "|pdf|txt|docx?|xlsx?|pptx?|csv|png|jpe?g|gif|zip|html?|py|js|json|ya?ml|md|mp[34]|exe"
)
_INITIALISM = re.compile(r"[^aeiouy]{2,4}|uk|io|ai|eu|ac")
_PATH = r"(?::\d{2,5})?(?:/(?:[\w./?=&#%~+-]{0,300}[\w/])?)?"


def _spell_address(match: Match) -> str:
    parts = re.findall(r"\d+|[^\W\d_]+|.", match["address"].removesuffix("/"))
    return " ".join(map(_spell_address_part, parts))


def _spell_address_part(part: str) -> str:
    if part.isdecimal():
        return spell_digits(part)
    return spell_letters(part) if _INITIALISM.fullmatch(part) else _SIGNS.get(part, part)


def _spell_dotted_number(match: Match) -> str:
    parts = match["number"].split(".")
    if len(parts) == 4:  # An IP address.
        return " dot ".join(map(spell_digits, parts))
    return "version " * bool(match["prefix"]) + " point ".join(map(spell_number, parts))


RULES = [
    Rule(
        r"(?<![\w.+-])(?:mailto:)?(?P<address>[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,5})",
        _spell_address,
    ),
    Rule(
        r"(?<![\w.-])(?:https?://(?=\w)|(?=www\.\w)"
        rf"|(?=(?:[\w-]{{1,63}}+\.){{1,5}}(?:{_SUFFIXES})\b))"
        rf"(?P<address>[\w-]{{1,63}}+(?:\.[\w-]{{1,63}}+){{0,6}}{_PATH})",
        _spell_address,
    ),
    Rule(r"(?<![\w@])(?P<address>@[A-Za-z]\w{1,30}|\.(?:com|org|net|pdf))\b", _spell_address),
    Rule(r"\b(?P<address>[A-Z]:(?:\\\w{1,60}){1,9})", _spell_address),
]
DOTTED_NUMBER_RULES = [
    Rule(
        r"(?<![\w.])(?:(?P<prefix>v)(?=\d{1,3}\.\d)|(?=\d{1,3}\.\d{1,3}\.\d))"
        r"(?P<number>\d{1,3}(?:\.\d{1,3}){1,3})(?!\.?\d)",
        _spell_dotted_number,
    )
]
