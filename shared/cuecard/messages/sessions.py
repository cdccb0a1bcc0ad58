"""Messages that open a session, assign its workers, and close it."""

from typing import Any, Literal

from cuecard.bus import LogPosition
from cuecard.ids import Id
from cuecard.messages.base import EmptyResponse, Message, Payload, Request, SessionMessage
from cuecard.messages.users import IdentityStatus, Score

WorkerName = Literal["audio", "gateway", "vision", "avatar"]
REQUIRED_WORKERS: tuple[WorkerName, ...] = ("audio", "gateway")
"""Every session needs these workers."""


class HistoryMessage(Payload):
    """One user or agent entry in a visit's history."""

    id: Id
    """The turn id for a user message, or the reply id for an agent message."""
    role: Literal["user", "assistant"]
    text: str
    cut_off: bool = False
    in_exercise: bool = False
    """The message concerns a question with a correct answer, so it says nothing about the user."""


class SessionSummary(Payload):
    """Identifies a session's current visit, user and scenario."""

    session: Id
    visit: Id
    user: Id | None
    scenario: Id


class LessonProgress(Payload):
    """Reports the current stage and score of a scenario."""

    stages: list[str]
    stage: str | None
    finished: bool
    stopped: bool
    """The scenario finished early, because of a command, a silence timeout or a failure."""
    score: Score


class SessionView(SessionSummary, LessonProgress):
    """Describes a session's user, scenario, progress and history."""

    name: str | None
    standing: IdentityStatus | None
    robot: Id | None = None
    takes_tasks: bool = False
    """The scenario passes requests to the robot."""
    greets: bool
    """The scenario's opening has not been spoken yet."""
    waiting: bool
    """The session is waiting for a tool call."""
    variables: dict[str, Any]
    history: list[HistoryMessage]


class OpenSession(Request[SessionView]):
    """`web` asks `prompt` to begin a session's first visit."""

    topic = "cuecard.prompt.open"
    response_type = SessionView

    session: Id
    scenario: Id | None
    """The scenario's name, or None for the user's scenario or else the default."""
    user: Id | None
    device: str | None = None
    group: str | None = None
    robot: Id | None = None
    """The only robot that the session may command."""
    is_preview: bool = False
    """An operator is previewing a scenario, so the session raises no alerts."""
    opened_position: LogPosition | None
    """The log position of the latest scenario change. Only later changes apply to the session."""


class DescribeSession(Request[SessionView]):
    """`web` asks `prompt` for a session's scenario and history."""

    topic = "cuecard.prompt.describe"
    response_type = SessionView

    session: Id


class SessionSummaryList(Payload):
    """Lists session summaries."""

    sessions: list[SessionSummary]


class ListSessions(Request[SessionSummaryList]):
    """`web` asks `prompt` for the user and scenario of each of `sessions`."""

    topic = "cuecard.prompt.sessions"
    response_type = SessionSummaryList

    sessions: list[Id]


class ResumeSession(Request[SessionView]):
    """`web` tells `prompt` that a session's client has reconnected."""

    topic = "cuecard.prompt.resume"
    response_type = SessionView

    session: Id


class BeginVisit(Request[SessionView]):
    """`web` asks `prompt` to end the visit and begin another, anonymous if `user` is None."""

    topic = "cuecard.prompt.visit"
    response_type = SessionView

    session: Id
    user: Id | None


class VisitStarted(SessionMessage):
    """Reports a new visit. The client should clear everything from the previous visit."""

    sender, to, kind = "prompt", "web", "visit_started"

    visit: Id
    user: Id | None
    name: str | None
    scenario: Id


class ProgressUpdated(SessionMessage):
    """Reports that a scenario's stage or score has changed."""

    sender, to, kind = "prompt", "web", "progress_updated"

    progress: LessonProgress


class VisitEnded(SessionMessage, Request[EmptyResponse]):
    """Tells `gateway` to discard the previous visit's turn and reply in progress."""

    sender, to, kind = "prompt", "gateway", "visit_ended"
    response_type = EmptyResponse

    greets: bool
    """Begin the next visit's reply now, without waiting for user speech."""


class CloseSession(Request[EmptyResponse]):
    """`web` asks `prompt` to end the visit and delete the session's state."""

    topic = "cuecard.prompt.close"
    response_type = EmptyResponse

    session: Id


class SessionClaimed(Payload):
    """Identifies the replica that owns the session's lease."""

    replica: Id


class ClaimSession(Request[SessionClaimed]):
    """`web` asks any one replica of a service to host a session, initially and after a failure."""

    topic = "cuecard.claim.{service}"
    response_type = SessionClaimed

    service: WorkerName
    session: Id


class SessionReleased(SessionMessage):
    """Reports that a replica has released a session, so `web` need not wait for lease expiry."""

    sender, to, kind = "any worker", "web", "session_released"


class ReplicaReconnected(Message):
    """Reports that a replica has reconnected to the bus, so its sessions may have lost messages."""

    topic = "cuecard.reconnected"

    replica: Id


class DisconnectSession(SessionMessage, Request[EmptyResponse]):
    """Ends a session at an operator's request, from any replica of `web`."""

    sender, to, kind = "web", "web", "disconnect_session"
    response_type = EmptyResponse


class ConnectionSuperseded(SessionMessage, Request[EmptyResponse]):
    """Tells the old connection to release a session that has resumed on a new connection."""

    sender, to, kind = "web", "web", "connection_superseded"
    response_type = EmptyResponse


class SessionClosed(Message):
    """`web` tells every replica that hosts a session to release it."""

    topic = "cuecard.closed.{session}"

    session: Id
