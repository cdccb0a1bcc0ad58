"""Loads each language's locale: its lexicon, and the agent's default lines from `lines/`."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

FALLBACK_LANGUAGE = "en"
SUPPORTED_LANGUAGES = (FALLBACK_LANGUAGE, "hr")

PhraseCategory = Literal[
    "yes", "no", "agrees", "disagrees", "help", "repeat", "stalls", "retracts", "restarts",
    "negates", "halves", "qualifies", "hesitates", "introduces", "personal", "articles", "filler",
]  # fmt: skip
GrammarRole = Literal[
    "function_words", "selectors", "measures", "requests", "decisions", "subjects", "anaphors",
    "deictics", "third_person", "prepositions", "conjunctions", "determiners", "hedges", "doubts",
    "reasons", "conclusions", "equals", "contrasts", "exclusions", "complements", "comparisons",
    "indefinites", "certainties", "refusals", "additions", "conditions", "distributives",
    "other_times", "revisions", "thanks", "approvals", "proforms", "possessives", "revocations",
    "topics",
    "acknowledgments", "tenses", "zero", "alone",
]  # fmt: skip
"""The internal counterpart of `PhraseCategory`. `en.toml` describes each role."""


def _expand_patterns(patterns: list[str]) -> list[str]:
    """Expand alternatives, so that `{he|she} hit me` becomes two phrases."""
    alternatives = ([part.split("|") for part in re.split("[{}]", pattern)] for pattern in patterns)
    return ["".join(combination) for parts in alternatives for combination in product(*parts)]


Patterns = Annotated[list[str], AfterValidator(_expand_patterns)]


class DisclosureMarkers(BaseModel):
    """The words that distinguish a disclosure of harm from a request for unsuitable content."""

    request_openers: Patterns
    """Words that start a request or a question, so a pronoun in one is no sign of a disclosure."""
    recipients: Patterns
    """Words that end a request, so a pronoun in one is no sign of a disclosure either."""
    participants: Patterns
    """Words that refer to another person, or to the speaker as the object of an action."""
    speaker: Patterns
    """Words for the speaker as subject or owner, and calls for help. Swearing disables them."""
    narration: Patterns
    """Words that indicate an event, in a statement that names nobody."""
    expletives: Patterns
    """Unsuitable words that are mostly used for emphasis."""


class NumberWords(BaseModel):
    """The words of number expressions that Unicode's spell-out rules lack, without accents."""

    articles: list[str] = []
    """Words that mean one before a denominator."""
    unit_fractions: dict[str, int] = {}
    """Words that are a fraction by themselves, with their denominators."""
    denominators: dict[str, int] = {}
    ordinal_suffixes: list[str] = []
    plural_suffix: str | None = None
    """If set, an ordinal is a denominator too, with or without this suffix."""
    scales: dict[str, int] = {}
    scale_links: list[str] = []
    """Words between a fraction and a scale, as in "a quarter of a million"."""
    over: list[str] = []
    out_of: list[str] = []
    percent: list[str] = []
    below_zero: list[str] = []
    currencies: list[str] = []
    cents: list[str] = []
    zeros: list[str] = []
    """Words that mean zero only among digits."""
    repeaters: dict[str, int] = {}
    """Words that repeat the next digit."""


class TimeWords(BaseModel):
    """The words of a time of day, without accents."""

    am: Patterns
    pm: Patterns
    hours: Patterns
    """Words that follow a whole hour."""
    named_hours: dict[str, int]
    offsets: dict[str, int]
    """Phrases before an hour, with the minutes that they add."""
    past: Patterns
    to: Patterns
    earliest: list[str] = []
    latest: list[str] = []


class QuestionWords(BaseModel):
    """The words that show what a question asks for."""

    count: Patterns
    """The word after one of these is the thing that is counted."""
    identifier: Patterns
    """With one of these, a number may be read out in digits or in pairs."""
    rank: Patterns
    """With one of these, an ordinal is an answer."""
    conversion: Patterns
    """With one of these, the question's own number is not an answer."""
    factual: Patterns
    """With one of these, a yes states a fact, and does not agree to anything."""
    offer: Patterns = []
    """With one of these, a yes accepts an offer, so a remark may follow it."""
    continuation: Patterns = []
    """With one of these, approval may end the conversation, so it is not a yes."""
    age: Patterns = []
    party: Patterns = []
    """With one of these, the question counts people, the speaker among them."""
    addressee: Patterns
    confirmation: Patterns
    """With one of these, the question reads something back."""
    accompaniment: Patterns
    """A choice after one of these can be declined, which selects the only other choice."""


class Locale(BaseModel):
    """The contents of one language's TOML files."""

    phrases: dict[PhraseCategory, Patterns]
    ordinals: list[list[str]]
    """Words that select a choice by its position in the list."""
    middle: list[str]
    last: list[str]
    homophones: dict[str, int]
    """An STT model may write one of these for a number that is spoken alone."""
    whole: Patterns
    """Short phrases that are a complete turn by themselves."""
    nods: Patterns
    """Backchannels, which mean "go on" when spoken over the agent."""
    objections: Patterns
    """Speech that starts with one of these interrupts the agent, even if it is unclear."""
    stops: Patterns
    """Each of these stops a robot, anywhere in an utterance."""
    calls_off: Patterns
    """Spoken alone, these cancel a robot's task."""
    claims: Patterns
    denials: Patterns
    """Phrases that deny an identity, as `claims` assert one. NAME is a placeholder for the name."""
    first_person: Patterns
    """A statement with one of these is about its speaker, and is remembered word for word."""
    self_attributes: Patterns
    """Phrases that introduce a lasting fact about the speaker, which a summary drops last."""
    praise: list[str]
    blame: list[str]
    unsuitable: Patterns
    """Phrases that neither a user nor the agent may say."""
    unsuitable_output: Patterns = []
    """Phrases that only the agent may not say. The safety classifier judges a user's topic."""
    distress: Patterns = []
    """With `disclosure`, for a language that the default embedding model cannot read."""
    harmless: Patterns
    """Innocent phrases that contain a phrase from the three lists above."""
    disclosure: DisclosureMarkers | None = None
    grammar: dict[GrammarRole, Patterns]
    inquiries: Patterns
    """A clause that starts with one of these asks about an answer, and does not give it."""
    short_answers: dict[Literal["yes", "no"], Patterns] = {}
    """Clauses that answer by repeating the question's auxiliary verb, such as "I have"."""
    declinations: Patterns = []
    """Clauses that are a no only to an offer, such as "I'm fine"."""
    derivational_suffixes: list[str] = []
    """A choice also matches with one of these, which the stemmer may leave, as in "smallest"."""
    respellings: dict[str, str] = {}
    """Regular expressions and their replacements, which give homophones the same consonants."""
    durations: list[str] = []
    """One spelling of each of `units` that measures time."""
    infixes: list[str] = []
    """Words that may differ inside a choice, as in "pay my fine" for "pay a fine"."""
    negating_affixes: list[str] = []
    """A choice with one of these is not selected by its other words, as in "sugar free"."""
    implied_words: dict[str, Patterns]
    """An answer may use these as if the question had, when the question contains the key."""
    units: list[list[str]]
    """The spellings and symbols of each unit."""
    irregular_forms: dict[str, str] = {}
    """The base form of each word that the stemmer cannot reduce."""
    synonyms: dict[str, list[str]] = {}
    """Other ways to say a common choice, such as the name of a letter."""
    numbers: NumberWords
    times: TimeWords
    questions: QuestionWords
    lines: dict[str, list[str]]
    robot_lines: dict[str, str] = {}
    """The templates of what a robot says. Only the English ones are used."""


def get_locale(language: str) -> Locale:
    return _load_locale(language if language in SUPPORTED_LANGUAGES else FALLBACK_LANGUAGE)


def get_locales_with_fallback(language: str) -> list[Locale]:
    """Return the locales of `language` and of English, since children and LLMs lapse into it."""
    return [
        _load_locale(code) for code in SUPPORTED_LANGUAGES if code in (language, FALLBACK_LANGUAGE)
    ]


def get_restate_question() -> str:
    """Return the robot's question whose answer replaces the request, instead of extending it."""
    return get_locale(FALLBACK_LANGUAGE).robot_lines["restate"]


@cache
def _load_locale(language: str) -> Locale:
    lines = _read_toml(f"lines/{language}.toml")
    return Locale.model_validate(_read_toml(f"{language}.toml") | {"lines": lines})


def _read_toml(path: str) -> dict[str, object]:
    return tomllib.loads((files(__package__) / path).read_text(encoding="utf-8"))
