"""Messages that return the debug trace of each turn in a live visit."""

from typing import Any, Literal

from cuecard.ids import Id
from cuecard.language.guardrails import Violation
from cuecard.messages.base import Payload, Request
from cuecard.messages.cues import Cue, SafetyCategory, TurnVerdict
from cuecard.messages.tools import ToolCall, ToolOutcome


class SafetyResult(Payload):
    """Reports how the safety screen classified an utterance."""

    category: SafetyCategory | None
    """None for ordinary talk."""
    tier: Literal["phrase", "embedding", "moderation"]
    """The check that decided."""
    source: str
    """The listed phrase, the classifier's label, or `moderation`."""
    score: float | None = None
    """The classifier's evidence for harm, from about 0 to about 1."""


class IntentResult(Payload):
    """Reports how the scenario step understood an utterance."""

    name: str
    """`whenever` for a rule, or else the reading, such as `answer`, `help` or `stop`."""
    tier: Literal["phrase", "grammar", "embedding"]
    """The check that decided."""
    source: str
    """The rule's first phrase or nearest example, the built-in meaning, or `grammar`."""
    score: float | None = None
    """The similarity to a rule's examples, or a built-in meaning's margin over the next."""


class TurnSummary(Payload):
    """Summarizes the input, verdict and reply of one turn."""

    turn: Id
    reply: Id
    at: float
    said: str | None
    """The user's text, or None if the agent began the turn."""
    verdict: TurnVerdict | None
    stage: str | None
    """The scenario's stage after the turn."""
    improvised: bool
    """The LLM generated part of the reply."""
    safety: SafetyResult | None = None
    """None if there was no utterance, or the screen is off."""
    intent: IntentResult | None = None
    """None if the utterance was free conversation, or there was none."""
    heard: str | None = None
    """The part of the reply that was played."""
    blocked: Violation | None = None
    seconds: dict[str, float] = {}
    """The latency before the reply began, per pipeline stage."""


class TurnDetail(TurnSummary):
    """Extends a turn's summary with its prompt, and the state before and after it."""

    layers: dict[str, str]
    """The sections of the prompt, keyed by their source."""
    cue: Cue
    """The turn's cue, whose `messages` are exactly what the LLM was sent."""
    before: dict[str, Any]
    after: dict[str, Any]
    call: ToolCall | None
    """The tool call whose outcome this turn consumed."""
    outcome: ToolOutcome | None
    fault: str | None


class TurnList(Payload):
    """Lists turn summaries."""

    turns: list[TurnSummary]


class ListTurns(Request[TurnList]):
    """`web` asks `prompt` for the latest turns of a session's visit."""

    topic = "cuecard.prompt.turns"
    response_type = TurnList

    session: Id


class DescribeTurn(Request[TurnDetail]):
    """`web` asks `prompt` for the prompt and state of one turn."""

    topic = "cuecard.prompt.turn"
    response_type = TurnDetail

    session: Id
    turn: Id
    """The id of the turn, or of its reply."""
