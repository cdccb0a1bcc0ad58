"""Normalizes an English request, and removes the greetings and courtesies around it."""

import re

from cuecard.language.tokenizer import fold_text

_PREFIX = re.compile(
    r"(?:(?:hey|hi|hello|good (?:morning|afternoon|evening)|ok|okay|oh|um+|uh+|erm?|so|and|well"
    r"|now|also|just|sorry|excuse me|by the way|quick question|thanks|thank you|please|pls|kindly"
    r"|(?:can|could|would|will) (?:you|u)(?: possibly)?|are you able to|go ahead and"
    r"|(?:cuecard|computer|robot|assistant|there)(?=[,!.])"
    r"|i(?: want| need| would like|d like) you to)\b(?:[\s,!:]|\.(?!\d))*)*"
)
_SUFFIX = re.compile(r"(?:[\s,.!?]+(?:please|pls|thanks|thank you|for me|again))*[\s,.!?]*$")
_HESITATION = re.compile(r",? (?:um+|uh+|erm?)\b[,.]*")
_CONTRACTIONS = re.compile(r"\b(what|how)s\b")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁻]+")
_SIGNS = str.maketrans({"÷": " divided by ", "√": " sqrt ", "∛": " cbrt ", "'": "", "\u2019": ""})
WEEKDAY_PATTERN = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
INQUIRY_PATTERN = (
    r"(?:(?:tell|give|show|remind) me|let me know|check|do you (?:happen to )?know|any idea"
    r"|(?:i ?)?(?:want|need|would like|d like) to know|i (?:wonder|was wondering))"
)


def normalize_request(text: str) -> str:
    """Return `text` in lowercase, without apostrophes, a courteous prefix or a suffix."""
    # `fold_text` would turn an exponent into a plain digit.
    text = fold_text(_SUPERSCRIPT.sub(r"^\g<0>", text).translate(_SIGNS))
    text = _CONTRACTIONS.sub(r"\1 is", _HESITATION.sub("", " ".join(text.split())))
    return _SUFFIX.sub("", _PREFIX.sub("", text, count=1), count=1)


def remove_punctuation(text: str) -> str:
    return " ".join(re.sub(r'[,.!?:;"]', " ", text).split())
