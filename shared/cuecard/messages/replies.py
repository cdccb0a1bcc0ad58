"""Messages that carry turn events and the reply stream from `gateway` to `web`."""

from cuecard.ids import Id
from cuecard.messages.base import AudioFrame, Payload, SessionMessage


class UserSpeaking(SessionMessage):
    """Reports that the user has started a turn."""

    sender, to, kind = "gateway", "web", "user_speaking"

    turn: Id


class UserFinished(SessionMessage):
    """Ends the user's spoken turn. If they resume, it is sent again with the full transcript."""

    sender, to, kind = "gateway", "web", "user_finished"

    turn: Id
    text: str | None
    """The transcript. It is None if there was no turn after all, and empty if it was garbled."""


class ReplyStarted(SessionMessage):
    """Releases a reply for playback, replacing any earlier reply."""

    sender, to, kind = "gateway", "web", "reply_started"

    turn: Id
    reply: Id
    paused: bool
    with_audio: bool


class ClientNotice(SessionMessage):
    """Reports a non-fatal problem to the user. The conversation continues."""

    sender, to, kind = "gateway", "web", "client_notice"

    message: str


class TurnTiming(Payload):
    """Holds the latency measurements of one turn."""

    voiced_at: float | None
    """The `voiced_at` of `SpeechTiming`, or None if the turn was not spoken."""
    stages: dict[str, float]
    """The latency on the critical path, in seconds per pipeline stage."""
    scenario: str
    """The scenario's name in the registry, or `inline`."""
    backend: str


class ReplyAudio(AudioFrame):
    """Carries reply audio as soon as it exists, for `web` to pace. Text replies have no samples."""

    sender, to, kind = "gateway", "web", "reply_audio"

    reply: Id
    caption: str = ""
    """The clause's text, on its first frame. Captions are joined without a separator."""
    clause_bytes: int = 0
    """The size of the whole clause's audio, which is used to pace its caption."""
    timing: TurnTiming | None = None
    """The turn's timing, on the reply's first frame only."""


class ReplyEnded(SessionMessage):
    """Marks the end of a reply's audio."""

    sender, to, kind = "gateway", "web", "reply_ended"

    reply: Id
    error: str | None = None
    waits: bool = False
    """A tool call is running, and another reply will follow without a request."""


class ReplyPaused(SessionMessage):
    """Pauses or resumes playback."""

    sender, to, kind = "gateway", "web", "reply_paused"

    reply: Id
    paused: bool


class ReplyCancelled(SessionMessage):
    """Stops playback and discards the rest of the reply."""

    sender, to, kind = "gateway", "web", "reply_cancelled"

    reply: Id
    by_speech: bool
