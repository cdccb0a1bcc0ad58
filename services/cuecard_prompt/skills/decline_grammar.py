"""Recognises an English request for an action or for live data that no built-in tool provides.

The request must open the utterance, so a remark that only mentions an alarm or the weather is left
to the LLM.
"""

import re

from cuecard_prompt.skills.normalization import INQUIRY_PATTERN, WEEKDAY_PATTERN, remove_punctuation
from cuecard_prompt.skills.requests import DeclinedRequest

_WANT = (
    r"(?:i(?: want| need|(?: would|d) (?:like|love)|m going to need)|(?:can|could) i (?:get|have))"
)
_INTENTION = rf"(?:{_WANT} to |i (?:have to|wanna) |(?:can|could) i )?"
_NO_EXPLANATION = r"(?!.*\b(?:what|how|why)\b)"
_ALERT = r"(?:alarm|timer|reminder)s?"
# Up to four words that qualify a noun. A preposition or a question word ends the noun phrase.
_MODIFIERS = r"(?:(?!(?:of|about|in|on|to|for|with|how|what|why)\b)\S+ ){0,4}"
_RELATIVE = r"(?:mum|mom|mummy|mommy|mother|dad|daddy|father|grandma|grandpa|home|someone|somebody)"
_CONTACT = (
    rf"(?:(?:my|our) (?!bluff|name|bell|attention)\w+|{_RELATIVE}\b|\+?\d{{3}}"
    r"|(?:the|an?) (?:doctor|dentist|police|ambulance|office|school|bank|restaurant|vet)\b)"
)
# One word after the verb is a name, unless it makes an idiom or a compound noun.
_NAME = (
    r"(?!(?:me|it|this|that|him|her|them|you|us|off|out|back|up|of|to|and|is|the|an?|my|tone"
    r"|numbers?|messages?|address|calls?|box|cent(?:er|re)|books?|boards?|etiquette)\b)[a-z]+"
)
_PRECIPITATION = r"(?:rain|snow|hail|storm)(?:ing|y)?"
_CONDITION = rf"(?:{_PRECIPITATION}|sunny|cloudy|windy|foggy|hot|cold|warm|chilly|freezing|nice)"
_NEAR_TIME = (
    r"(?:(?:for |on |at )?(?:today|tonight|tomorrow|(?:right )?now|later|outside|out|here|currently"
    rf"|(?:this|the|next) (?:morning|afternoon|evening|week|weekend|moment)"
    rf"|{WEEKDAY_PATTERN}))"
)
# "In Spain in May" and "in the desert" ask about a climate.
_CITY = (
    r"(?:(?:in|for) (?!the\b|an?\b|space|winter|summer|spring|autumn|general)"
    r"\w+(?: (?!in\b)\w+){0,2}?)"
)
_LIVE = rf"(?: {_NEAR_TIME})*(?: {_CITY})?(?: like)?(?: {_NEAR_TIME})*$"
_ASK = rf"(?:(?:{INQUIRY_PATTERN}|{_WANT}|get|read(?: me)?|play) (?:about |if |whether )?)?"
_DETERMINER = r"(?:(?:the|any|todays|tomorrows|latest|current|local|top|world|sports) )"
_PATTERNS = {
    "reminder": (
        r"remind (?:me|us) (?:not )?to\b",
        rf"{_NO_EXPLANATION}remind (?:me|us) (?:at|in|on|every|later|tomorrow|tonight|next|this)\b",
        rf"{_NO_EXPLANATION}remind (?:me|us) (?:about|of|that) .*"
        rf"\b(?:{_NEAR_TIME}|at \d+|in \w+ (?:minute|hour)s?)\b",
        r"dont let me forget\b|wake (?:me|us)\b|(?:alert|notify) me\b",
        r"(?:tell me|let me know) (?:when|in|after) (?:its been )?\w+ (?:second|minute|hour)s?\b",
        rf"{_INTENTION}(?:set|start|begin|create|add|schedule|cancel|stop|snooze|put on) "
        rf"{_MODIFIERS}{_ALERT}\b",
        rf"{_NO_EXPLANATION}(?:make|give me|{_WANT}) {_MODIFIERS}{_ALERT}\b(?! clock)",
        rf"\w+[ -](?:second|minute|hour) timer$|{_ALERT} (?:for|at) (?:\d|\w+ (?:minute|hour))",
        r"(?:add|put) .+ (?:to|on|in) my (?:calendar|diary|(?:shopping|to[ -]?do) list)\b",
    ),
    "message": (
        rf"(?:{_WANT} to )?(?:call|phone|ring|dial|text|e-?mail|message) {_CONTACT}",
        rf"(?:call|phone|dial|text|e-?mail|message) {_NAME}"
        r"(?:$| (?:and|that|saying|to say|i|im)\b)",
        rf"{_INTENTION}send {_MODIFIERS}(?:text|message|e-?mail|sms)s?\b",
        rf"{_INTENTION}(?:make|place) (?:an? )?(?:phone |video )?calls?"
        r"(?:$| to\b| for me\b)",
        rf"give {_CONTACT} a (?:call|ring)\b",
    ),
    "purchase": (
        r"(?:buy|purchase|order|reorder|book|reserve) (?:me|us|an?|some|more|\w+ tickets?)\b",
        r"(?:buy|order) .+ (?:online|from amazon)$",
        rf"(?:get|call|find|{_WANT}) (?:me |us )?an? (?:taxi|cab|uber|table for \d+)\b",
        rf"{_INTENTION}(?:book|reserve) (?:an?|me|us)\b",
        rf"{_INTENTION}(?:make|place) (?:me |us )?an? (?:\w+ )?(?:reservation|booking|order)\b",
    ),
    "weather": (
        rf"{_ASK}(?:(?:what|how) (?:is|will) |what )?{_DETERMINER}*"
        r"(?:weather(?: forecast| report)?|forecast)"
        rf"(?: is| will)?(?: going to)?(?: be| look| looking| doing)?(?: like)?"
        rf"(?<!^what is weather)(?<!^what is forecast){_LIVE}",
        rf"{_ASK}(?:what is |what )?{_DETERMINER}+temperature(?: is)?{_LIVE}",
        rf"{_ASK}(?:is it|it is|its|will it|it will)(?: going to| gonna)? {_PRECIPITATION}{_LIVE}",
        rf"{_ASK}(?:(?:is it|will it)(?: going to| gonna)?(?: be)? {_CONDITION}"
        rf"|how {_CONDITION} (?:is it|it is|will it be))(?=.* {_NEAR_TIME}\b){_LIVE}",
        rf"(?:do|will|should) i (?:need|take|bring) (?:an? |my )(?:umbrella|raincoat){_LIVE}",
    ),
    "news": (
        rf"{_ASK}(?:what (?:is|are) (?:in |on )?|is there )?"
        rf"{_DETERMINER}+(?:news|headlines){_LIVE}",
        rf"what is (?:happening|going on) in the (?:world|news){_LIVE}",
    ),
}
_REQUESTS = {name: re.compile("|".join(patterns)) for name, patterns in _PATTERNS.items()}


def parse_unsupported_request(text: str) -> DeclinedRequest | None:
    """Parse the output of `normalize_request`."""
    text = remove_punctuation(text)
    names = (name for name, pattern in _REQUESTS.items() if pattern.match(text))
    return next((DeclinedRequest("decline", name) for name in names), None)
