"""Rules for phone numbers, codes and labels, which are identifiers and not quantities."""

import re

from cuecard_gateway.text.english.rules import After, Before, Match, Rule
from cuecard_gateway.text.english.spelling import (
    spell_cardinal,
    spell_digits,
    spell_letters,
    spell_pair,
)
from cuecard_gateway.text.english.units import UNIT

_LINKING_WORDS = (
    r"(?:[:#]| (?:number|is|was|us|me|them|on|at|with|to|now|the|our|your|free|#|ending|ends"
    r"|[\d ()+-]{3,20} or)){0,6}"
)
_AFTER_CODE_WORD = Before(
    r"(?:call|calling|dial|ring|phone|telephone|mobile|text|fax|extension|hotline|helpline|pin"
    r"|code|passcode|password|postcode|zip|reference|id|isbn|otp|(?:ending|ends) (?:in|with)|ending"
    r"|text \w+ to|last \w+ digits(?: are)?"
    r"|(?:order|ticket|account|card|booking|confirmation|tracking|serial|case"
    r"|invoice|member(?:ship)?|policy|emergency|contact)(?= number| #|:| \d{5})"
    rf"|(?:call|ring|phone|contact|reach)(?: [\w']+){{1,4}} (?:on|at)){_LINKING_WORDS}"
)
_AFTER_LABEL_WORD = Before(
    r"(?:rooms?|flight|suite|bus|route|apartment|flat|gate|highway|locker|office|boeing)"
    r"(?: number)?(?: is)?:? ?#?"
)
_BEFORE_STREET = After(r"(?-i:(?:[A-Z]\w+ ){1,3})(?:Street|Avenue|Road|Drive|Boulevard|Lane|Way)\b")
_BEFORE_QUANTITY = After(
    rf"(?-i:(?!in\b){UNIT})(?!\w)|[%=+×÷]|(?:people|times|minutes|days|digits|characters|copies)\b"
)
_AFTER_ARITHMETIC = Before(
    r"what is|what's|calculate|work out|plus|minus|times|equals|by|answer is|.*[-=+×÷−$£€]"
)
_PHONE_SHAPE = re.compile(
    r"\+\d.{7,}|\(\d{2,5}\) ?\d{3}.{3,}|0\d.{6,}|(?:1[-. ])?\d{3}([-. ])\d{3}\1\d{4}|555-\d{4}"
    r"|\d{3}-(?!\d{2}00)\d{4}|\d{4}(?:[ -]\d{4}){2,3}|(?=.{9})\d+(?:-\d+){2,}|\d{10,}(?<!000)"
)
_CHEMICAL_FORMULA = re.compile(r"(?:(?:[HCNOSPKF]|Na|Cl|Ca|Fe|Mg|Al|Si|Cu|Zn)(?:[1-9]\d?)?){2,}")


def _spell_phone_or_code(match: Match) -> str | None:
    number, groups = match[0], re.findall(r"\d+", match[0])
    if len("".join(groups)) < 3 or re.fullmatch(r"\d+\.\d+", number):
        return None
    if _BEFORE_QUANTITY.is_found(match):
        return None
    has_phone_shape = _PHONE_SHAPE.fullmatch(number) and not _AFTER_ARITHMETIC.is_found(match)
    is_short_range = len(groups) == 2 and len(number) <= 5 and "-" in number
    if has_phone_shape or (_AFTER_CODE_WORD.is_found(match) and not is_short_range):
        return "plus " * number.startswith("+") + ", ".join(map(spell_digits, groups))
    return None


def _spell_label(digits: str) -> str:
    """Spell a room or house number in pairs, as in "two oh four"."""
    if digits[0] == "0" or len(digits) > 4:
        return spell_digits(digits)
    if len(digits) < 3 or digits.endswith("000"):
        return spell_cardinal(int(digits))
    return f"{spell_cardinal(int(digits[:-2]))} {spell_pair(digits[-2:])}"


def _spell_room_or_house(match: Match) -> str | None:
    if _AFTER_LABEL_WORD.is_found(match) or _BEFORE_STREET.is_found(match):
        return f"{_spell_label(match[1])} {spell_letters(match[2])}".rstrip()
    return None


def _spell_alphanumeric(match: Match) -> str | None:
    code = match[0]
    parts = re.findall(r"\d+|[A-Za-z]+", code)
    numbers = [part for part in parts if part.isdecimal()]
    if not numbers or len(numbers) == len(parts):
        return None
    is_formula = _CHEMICAL_FORMULA.fullmatch(code)
    has_code_word = _AFTER_CODE_WORD.is_found(match)
    if not (code.isupper() or is_formula or has_code_word):
        return None
    is_short_name = len(numbers) == 1 and len(numbers[0]) <= 2 and not has_code_word
    words = []
    for part in parts:
        if part.isdecimal():
            words.append(_spell_label(part) if is_formula or is_short_name else spell_digits(part))
        else:
            is_word = len(part) > 3 and not is_formula and re.search("(?i)[aeiou].", part)
            words.append(part if is_word else spell_letters(part))
    return " ".join(words)


NUMBER_RULES = [
    Rule(
        r"(?<![\w.$£€/^])(?<!\d[-, ])\+?(?:\(\d{1,5}\) ?)?\d{1,30}+"
        r"(?:(?:[-. ]| ?\(\d{1,5}\) ?)\d{1,12}+){0,7}+(?!\w|[,/]\d)",
        _spell_phone_or_code,
    ),
    Rule(r"(?<![\w.,$£€])(\d{3,4})([A-D]?)\b(?![-–.,]\d)", _spell_room_or_house),
    Rule(
        r"\b([A-Z]{1,2}\d[A-Z\d]?) (\d[A-Z]{2})\b",  # A British postcode.
        lambda match: ", ".join(
            " ".join(spell_digits(each) or spell_letters(each) for each in half)
            for half in match.groups()
        ),
    ),
]
ALPHANUMERIC_RULES = [
    Rule(
        r"(?<![\w.])(?<!\d,)(?=[A-Za-z-]{0,20}\d)[A-Za-z\d]{1,30}+(?:-[A-Z\d]{1,30}+\b){0,6}+"
        r"(?!\w|[.,]\d)",
        _spell_alphanumeric,
    )
]
