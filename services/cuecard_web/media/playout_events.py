"""The events that `PlayoutController` emits to its listeners."""

from dataclasses import dataclass, field
from typing import Literal

from cuecard.messages.avatar import AgentState
from cuecard.messages.replies import ReplyEnded, TurnTiming
from cuecard_web.media.playout_buffer import PlayoutBuffer

EndReason = Literal["completed", "turn_detected", "client_cancelled", "failed"]


@dataclass
class Reply:
    """The playout state of one reply."""

    id: str
    with_audio: bool
    is_paused: bool
    gateway_epoch: int
    buffer: PlayoutBuffer = field(default_factory=PlayoutBuffer)
    frame_count: int = 0
    timing: TurnTiming | None = None
    end: ReplyEnded | None = None


@dataclass
class PlayoutStarted:
    """The reply is now the active one."""

    reply: Reply


@dataclass
class CaptionDue:
    """A clause's text is due, just before its audio."""

    reply: Reply
    text: str


@dataclass
class AudioDue:
    """A chunk of audio is due, and will start to play after `start_delay_seconds`."""

    reply: Reply
    pcm: bytes
    start_delay_seconds: float


@dataclass
class PauseChanged:
    """`gateway` has paused or resumed the reply."""

    reply: Reply


@dataclass
class PositionChanged:
    """The reply has played up to the byte offset `position`."""

    reply: Reply
    position: int
    is_playing: bool = False


@dataclass
class PlayoutFinished:
    """The reply has ended at the byte offset `position`."""

    reply: Reply
    position: int
    end_reason: EndReason
    error: str | None = None
    is_played_out: bool = False
    is_cancelled_by_web: bool = False


@dataclass
class StateChanged:
    """The agent has started to listen, think or speak."""

    state: AgentState


type PlayoutEvent = (
    PlayoutStarted
    | CaptionDue
    | AudioDue
    | PauseChanged
    | PositionChanged
    | PlayoutFinished
    | StateChanged
)
