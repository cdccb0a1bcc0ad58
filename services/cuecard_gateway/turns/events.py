"""The events that `TurnStateMachine` consumes, the actions it emits, and a reply's state."""

from dataclasses import dataclass, field
from enum import IntEnum

from cuecard.ids import generate_id
from cuecard.language.guardrails import Violation
from cuecard.messages.base import SessionMessage
from cuecard.messages.speech_events import Utterance


class ReplyPhase(IntEnum):
    """The lifecycle phases of a reply, in the order that it passes through them."""

    DRAFT = 1
    """Generated during a pause in speech, and not played (LiveKit's preemptive generation)."""
    RELEASED = 2
    """The reply may play, but the user can still extend the turn."""
    COMMITTED = 3
    """The turn is in the history, so further speech is an interruption."""


@dataclass(frozen=True)
class FillerSpan:
    """The position of a filler in a reply's caption, in characters, and in its audio."""

    caption_start: int
    caption_end: int
    start_ms: int
    end_ms: int


@dataclass(eq=False)
class ReplyState:
    """The mutable state of one reply, from its draft until it is recorded in the history."""

    turn_id: str
    utterance: Utterance | None
    """None if the agent initiates the turn."""
    after_silence: bool = False
    phase: ReplyPhase = ReplyPhase.DRAFT
    is_paused: bool = False
    played_text: str | None = None
    """None until playback begins."""
    played_ms: int = 0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    is_finished: bool = False
    violation: Violation | None = None
    fillers: list[FillerSpan] = field(default_factory=list)
    id: str = field(default_factory=lambda: generate_id("r"))


@dataclass(frozen=True)
class _ReplyMessage:
    reply: ReplyState


class PrepareAction(_ReplyMessage):
    """Request a cue and start generating the reply."""


class ReleaseAction(_ReplyMessage):
    """Start sending the reply to the client."""


class CommitAction(_ReplyMessage):
    """Commit the turn to the conversation state."""


class AbortAction(_ReplyMessage):
    """Cancel the generation of the reply."""


class RecordAction(_ReplyMessage):
    """Write the played part of the reply to the history."""


class EmptyCueEvent(_ReplyMessage):
    """The reply's cue was empty, so there is nothing to generate."""


@dataclass(frozen=True)
class CommitRejectedEvent(_ReplyMessage):
    """`prompt` rejected the commit, because the reply's cue was stale."""

    is_same_visit: bool = True


class SilenceTimeoutEvent:
    """No speech occurred within the `silence_seconds` of the last committed cue."""


type TurnEvent = SessionMessage | EmptyCueEvent | CommitRejectedEvent | SilenceTimeoutEvent
type TurnAction = (
    SessionMessage | PrepareAction | ReleaseAction | CommitAction | AbortAction | RecordAction
)
