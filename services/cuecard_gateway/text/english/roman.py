"""Rules for Roman numerals."""

import re

from roman_numerals import InvalidRomanNumeralError, RomanNumeral

from cuecard_gateway.text.english.rules import After, Before, Match, Rule
from cuecard_gateway.text.english.spelling import spell_cardinal, spell_letters, spell_ordinal

REGNAL_NAME = (
    "(?:Henry|Edward|George|William|Richard|Charles|James|Elizabeth|Mary|Louis|Philip|John|Paul"
    "|Pius|Leo|Benedict|Gregory|Clement|Innocent|Urban|Alexander|Nicholas|Peter|Ivan|Catherine"
    "|Frederick|Wilhelm|Napoleon|Francis|Ferdinand|Isabella|Alfonso|Felipe|Otto|Gustav|Harold"
    "|Constantine|Rame?ss?es|Thutmose|Amenhotep|Ptolemy|Cleopatra|Darius|Mehmed|Robert|David)"
)
NUMBERED_NOUN = (
    "(?i:war|chapter|part|act|scene|volume|book|section|phase|stage|type|level|grade|class|unit"
    "|article|appendix|title|table|figure|episode|round|tier|division|group|period|page|bowl"
    "|lesson|module|mark|apollo|saturn|vatican|canto|psalm|sonnet|gallery|room|hall)"
)

_AFTER_TITLE = Before(
    r"(?:king|queen|pope|emperor|empress|tsar|czar|kaiser|pharaoh|sultan|prince|duke)"
    r"(?-i:(?: [A-Z]\w+){1,2})"
)
_AFTER_REGNAL_NAME = Before(f"(?-i:{REGNAL_NAME})")
_AFTER_ADDRESSEE = Before(r"(?:t(?:old|ell)|ask(?:ed)?|promised?|show(?:ed)?|thanks|sorry|hi) \w+")
_AFTER_NOUN = Before(NUMBERED_NOUN)
_AFTER_NAME = Before(r"(?-i:(?<=[\w,] )[A-Z][a-z]+|Rocky)")
_AFTER_CAPITALIZED_WORD = Before(r"(?-i:[A-Z][a-z]+)")
_AFTER_MENTION = Before(r"(?:roman|numerals?)\b[^.!?]*")
_BEFORE_MENTION = After(r"[^.!?]*\b(?:roman|numerals?)\b")
_BEFORE_CENTURY = After(r"(?:century|dynasty|olympiad)\b")
# After a name, "I" is usually followed by a past tense as a numeral and a present as a pronoun.
_BEFORE_FIRST_PERSON_VERB = After(
    r"['’](?!s)|(?:am|have|think|thought|know|can|will|do|don't|want|need|like|love|hope|see"
    r"|would|mean|believe|guess|say|said|told|met|saw|read|mentioned)\b"
)


def _spell_numeral(match: Match) -> str | None:
    numeral = match[0]
    try:
        value = int(RomanNumeral.from_string(numeral))
    except InvalidRomanNumeralError:
        return None
    if numeral == "I" and (
        not _AFTER_CAPITALIZED_WORD.is_found(match)
        or _AFTER_ADDRESSEE.is_found(match)
        or _BEFORE_FIRST_PERSON_VERB.is_found(match)
    ):
        return None
    is_small = bool(re.fullmatch("[IVX]+", numeral))
    if _AFTER_MENTION.is_found(match) or _BEFORE_MENTION.is_found(match):
        return spell_letters(numeral)  # Its value could be the answer to the question.
    if is_small and (_AFTER_TITLE.is_found(match) or _AFTER_REGNAL_NAME.is_found(match)):
        return f"the {spell_ordinal(value)}"
    if (is_small or len(numeral) > 1) and _AFTER_NOUN.is_found(match):
        return spell_cardinal(value)
    if is_small and _BEFORE_CENTURY.is_found(match):
        return spell_ordinal(value)
    if is_small and len(numeral) > 1 and _AFTER_NAME.is_found(match):
        return spell_cardinal(value)
    return spell_letters(numeral) if len(numeral) > (1 if is_small else 3) else None


RULES = [
    Rule(  # A list item's label.
        r"(?<!\S)\((i{1,3}|iv|vi{1,3}|ix)\)",
        lambda match: f"{spell_cardinal(int(RomanNumeral.from_string(match[1].upper())))},",
    ),
    Rule(r"\bWW ?(?:(I|1)|II|2)\b", lambda match: f"World War {'one' if match[1] else 'two'}"),
    Rule(r"\b[IVXLCDM]{1,15}\b(?!-[a-z]|\.[A-Z])", _spell_numeral),
]
