"""Rules for amounts of money."""

from typing import NamedTuple

from cuecard_gateway.text.english.rules import Match, Rule, join_alternatives, parse_table
from cuecard_gateway.text.english.spelling import NUMBER, NUMBER_START, spell_number
from cuecard_gateway.text.english.units import (
    AFTER_INDEFINITE_ARTICLE,
    BEFORE_NOUN,
    DIVISOR,
    spell_divisor,
)


class _Currency(NamedTuple):
    singular: str
    plural: str
    minor_singular: str = "cent"
    minor_plural: str = "cents"


_CURRENCIES = {
    symbol: currency
    for symbols, currency in {
        "$": _Currency("dollar", "dollars"),
        "US$ USD": _Currency("US dollar", "US dollars"),
        "C$ CA$ CAD": _Currency("Canadian dollar", "Canadian dollars"),
        "A$ AU$ AUD": _Currency("Australian dollar", "Australian dollars"),
        "NZ$ NZD": _Currency("New Zealand dollar", "New Zealand dollars"),
        "£ GBP": _Currency("pound", "pounds", "penny", "pence"),
        "€ EUR": _Currency("euro", "euros"),
        "¥ JPY": _Currency("yen", "yen", "sen", "sen"),
        "₹ INR Rs Rs.": _Currency("rupee", "rupees", "paisa", "paise"),
        "CHF": _Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
        "CNY": _Currency("yuan", "yuan", "fen", "fen"),
        "₩ KRW": _Currency("won", "won", "jeon", "jeon"),
    }.items()
    for symbol in symbols.split()
}
_SCALES = parse_table(
    "k|K|thousand=thousand, m|M|mn|million=million, b|B|bn|billion=billion, T|tn|trillion=trillion"
)
CURRENCY = join_alternatives(_CURRENCIES)
_AMOUNT = (
    rf"(?P<number>{NUMBER})"
    rf"(?:(?: (?=\w\w))?(?P<scale>{join_alternatives(_SCALES)})\b)?"
)
_RATE = rf"(?: ?/ ?(?P<divisor>{DIVISOR}))?"


def _spell_amount(match: Match) -> str:
    currency, number = _CURRENCIES[match["currency"]], match["number"]
    is_adjective = AFTER_INDEFINITE_ARTICLE.is_found(match) and BEFORE_NOUN.is_found(match)
    name = currency.singular if is_adjective else currency.plural
    major, _, minor = number.partition(".")
    if match["scale"]:
        words = f"{spell_number(number)} {_SCALES[match['scale']]} {name}"
    elif len(minor) not in (0, 2):
        words = f"{spell_number(number)} {name}"
    else:
        words = f"{spell_number(major)} {currency.singular if major == '1' else name}"
        if minor_count := int(minor or 0):
            minor_name = currency.minor_singular if minor_count == 1 else currency.minor_plural
            minor_words = f"{spell_number(str(minor_count))} {minor_name}"
            words = f"{words} and {minor_words}" if major.strip("0") else minor_words
    return f"{words} {spell_divisor(match['divisor'])}" if match["divisor"] else words


def _spell_minor_amount(match: Match) -> str:
    currency = _CURRENCIES["£" if match[2] == "p" else "$"]
    return f"{match[1]} {currency.minor_singular if match[1] == '1' else currency.minor_plural}"


RULES = [
    Rule(
        rf"(?<![^\W\d])(?P<currency>{CURRENCY}) ?{_AMOUNT}(?: (?:dollars|USD)\b)?{_RATE}",
        _spell_amount,
    ),
    Rule(rf"{NUMBER_START}{_AMOUNT} ?(?P<currency>{CURRENCY})(?!\w){_RATE}", _spell_amount),
    Rule(rf"{NUMBER_START}(\d\d?)(p\b(?! ?[-+=×])|¢)", _spell_minor_amount),
    Rule(r"[$£€¥₹]", lambda match: _CURRENCIES[match[0]].plural),
]
