"""Messages that carry the client's requests and playback progress from `web` to `gateway`."""

from cuecard.ids import Id
from cuecard.messages.base import EmptyResponse, Request, SessionMessage


class ClientReady(SessionMessage):
    """Reports that the client is ready. It is resent to a new worker, and if an option changes."""

    sender, to, kind = "web", "gateway", "client_ready"

    wants_audio: bool
    wants_avatar: bool = False


class ResyncSession(SessionMessage, Request[EmptyResponse]):
    """Warns that messages may have been lost, including the end of a turn that is still open."""

    sender, to, kind = "web", "gateway", "resync_session"
    response_type = EmptyResponse


class ReplyRequested(SessionMessage):
    """Requests a reply, with or without typed text."""

    sender, to, kind = "web", "gateway", "reply_requested"

    turn: Id
    text: str
    """The typed text, or empty if the agent should continue without input."""
    with_audio: bool = True


class CancelRequested(SessionMessage):
    """Cancels the rest of a reply, at the client's request."""

    sender, to, kind = "web", "gateway", "cancel_requested"

    reply: Id


class PlaybackProgress(SessionMessage):
    """Reports the text played so far. It is sent as that grows, and if the client corrects it."""

    sender, to, kind = "web", "gateway", "playback_progress"

    reply: Id
    text: str
    played_ms: int = 0
    stages: dict[str, float] = {}
    """The latency before playback began, in seconds per pipeline stage."""
    finished: bool = False
    """The whole reply has been played."""
