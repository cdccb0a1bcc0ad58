"""Defines the result of a transition: the next state, and the I/O that it requires."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from cuecard.messages.base import Message
from cuecard.messages.sessions import HistoryMessage
from cuecard.messages.tools import ToolCall
from cuecard_prompt.conversation.state import Conversation, UserSnapshot
from cuecard_prompt.robot.dialogue import RobotEffect


@dataclass(frozen=True)
class SaveProgress:
    """Saves the run in `state` to its user's record."""

    state: Conversation


@dataclass(frozen=True)
class QueueSummary:
    """Queues messages that have left the history for the user's summary."""

    user: UserSnapshot | None
    messages: Sequence[HistoryMessage]


@dataclass(frozen=True)
class DispatchCall:
    """Starts a tool call, or fetches its outcome if it has started before."""

    call: ToolCall


@dataclass(frozen=True)
class DeleteTraces:
    """Deletes the traces of replies that the visit no longer lists."""

    reply_ids: Sequence[str]


type Effect = SaveProgress | QueueSummary | DispatchCall | DeleteTraces | RobotEffect | Message


@dataclass(frozen=True)
class Transition:
    """The next state of a conversation, and the effects to run once it is saved."""

    state: Conversation
    effects: Sequence[Effect] = ()
    write_ahead: Sequence[Effect] = ()
    """Idempotent effects that run before the save, because it discards their data."""


type TransitionFunction = Callable[[Conversation], Transition]
type Updater = Callable[[str, TransitionFunction], Awaitable[Conversation]]
