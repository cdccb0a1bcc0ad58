"""Defines the intents that an utterance may have, which the pure step receives as data."""

from dataclasses import dataclass
from typing import Literal

type Meaning = Literal[
    "yes", "no", "help", "repeat", "wait", "skip", "stop", "correction", "question"
]


@dataclass(frozen=True)
class RuleMatch:
    """A `whenever` rule whose examples resemble the utterance."""

    index: int
    """The rule's index in `ScenarioContext.rules`."""
    score: float
    example: str
    """The most similar example."""
    is_paraphrase: bool
    """The match is close enough to override free text, or a built-in meaning."""


@dataclass(frozen=True)
class MeaningMatch:
    """The built-in meaning that the utterance most likely has."""

    meaning: Meaning
    score: float
    """The classifier's margin over the next most likely label."""
    is_certain: bool
    is_negated: bool = False
    """A request to stop has a negation, so it may be a request to go on."""


@dataclass(frozen=True)
class Intents:
    """The candidates by meaning. The step uses one only where the grammar does not decide."""

    rules: tuple[RuleMatch, ...] = ()
    """The best match, and any that tie with it, in order of preference."""
    meaning: MeaningMatch | None = None
