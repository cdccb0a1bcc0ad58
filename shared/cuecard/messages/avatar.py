"""Messages for the inputs of `avatar`, and its output for a screen, Unity or a robot head."""

from typing import Literal, NamedTuple

from cuecard.ids import Id
from cuecard.messages.base import AudioFrame, Message, Payload, SessionMessage
from cuecard.schema.scenario import Expression

Viseme = Literal[
    "sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "I", "O", "U"
]
Gesture = Literal["nod", "shake", "tilt", "brows", "wave", "cheer"]
AgentState = Literal["listening", "thinking", "speaking"]


class Phoneme(NamedTuple):
    """An IPA symbol with its offset in a clause."""

    symbol: str
    at_ms: float


class VisemeKeyframe(NamedTuple):
    """Sets the mouth shape from `at_ms` until the next keyframe."""

    at_ms: int
    viseme: Viseme
    weight: float


class GestureKeyframe(NamedTuple):
    """Starts a gesture at `at_ms`."""

    at_ms: int
    gesture: Gesture


class Mood(Payload):
    """Holds the inputs that determine the avatar's expression and gesture for one reply."""

    expression: Expression = "friendly"
    """The expression that the scenario or its stage sets."""
    verdict: str | None = None
    greets: bool = False


class AvatarTimeline(Message):
    """Extends a reply's animation as audio is synthesized. Times are from the reply's start."""

    topic = "cuecard.avatar.{session}.timeline"

    session: Id
    reply: Id
    visemes: list[VisemeKeyframe]
    """Each is `[milliseconds, viseme, weight]`, and lasts until the next."""
    gestures: list[GestureKeyframe]
    """Each is `[milliseconds, gesture]`."""


class AvatarPose(Message):
    """Sets the avatar's state, expression and gaze until the next pose."""

    topic = "cuecard.avatar.{session}.pose"

    session: Id
    state: AgentState
    attentive: bool
    """A user is speaking to the agent."""
    expression: Expression
    gaze: tuple[float, float]
    """The gaze direction, from -1 to 1. Positive values are to the agent's right and upwards."""


class Playhead(Message):
    """`web` reports that a reply has started, resumed or stopped, to synchronize its timeline."""

    topic = "cuecard.avatar.{session}.playhead"

    session: Id
    reply: Id
    position_ms: int
    plays_at: float | None
    """The Unix time at which `position_ms` plays, excluding network latency; None if stopped."""


class ClauseSynthesized(AudioFrame):
    """Carries a clause's phonemes, or its audio if the TTS voice provides no phonemes."""

    sender, to, kind = "gateway", "avatar", "clause_synthesized"

    reply: Id
    start_ms: float
    clause_ms: float
    caption: str
    phonemes: list[Phoneme]
    """Each is `[IPA symbol, milliseconds into the clause]`."""
    mood: Mood


class AgentStateChanged(SessionMessage):
    """Reports whether the agent is listening, thinking or speaking."""

    sender, to, kind = "web", "avatar", "agent_state_changed"

    state: AgentState
    is_addressed: bool


class GazeTargetChanged(SessionMessage):
    """Reports the user's position as in `FaceMoved`, or the center if no face is visible."""

    sender, to, kind = "web", "avatar", "gaze_target_changed"

    x: float
    y: float
