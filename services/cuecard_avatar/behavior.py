"""Selects the avatar's expression, gestures and gaze from the conversation state, without I/O."""

from cuecard.messages.avatar import AgentState, AvatarPose, Gesture, GestureKeyframe, Mood
from cuecard.schema.scenario import Expression

_REACTIONS_BY_VERDICT: dict[str, tuple[Expression, Gesture | None]] = {
    "right": ("happy", "cheer"),
    "answered": ("friendly", "nod"),
    "wrong": ("concerned", "tilt"),
    "missed": ("concerned", "tilt"),
    "unclear": ("curious", "tilt"),
    "garbled": ("curious", "tilt"),
    "distress": ("concerned", None),
    "unsuitable": ("neutral", "shake"),
    "fault": ("concerned", None),
}
THINKING_GAZE = (0.5, 0.55)


class AvatarBehavior:
    """Holds the state that determines one avatar's pose and gestures."""

    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._mood = Mood()
        self.state: AgentState = "listening"
        self.is_addressed = False
        """A user is speaking to the agent."""
        self.gaze_target: tuple[float, float] = (0, 0)

    def start_reply(self, mood: Mood) -> list[GestureKeyframe]:
        self._mood = mood
        _, reaction = _REACTIONS_BY_VERDICT.get(mood.verdict or "", (None, None))
        gesture: Gesture | None = "wave" if mood.greets else reaction
        return [GestureKeyframe(0, gesture)] if gesture else []

    def select_gestures(
        self, caption: str, start_ms: float, duration_ms: float
    ) -> list[GestureKeyframe]:
        """Return raised brows for the end of a question, or a nod for an exclamation."""
        if caption.rstrip().endswith("?"):
            return [GestureKeyframe(round(start_ms + max(0, duration_ms - 900)), "brows")]
        return [GestureKeyframe(round(start_ms), "nod")] if caption.rstrip().endswith("!") else []

    @property
    def pose(self) -> AvatarPose:
        expression, gaze = self._mood.expression, self.gaze_target
        if self.state == "speaking":
            expression = _REACTIONS_BY_VERDICT.get(self._mood.verdict or "", (expression, None))[0]
        elif self.state == "thinking":
            expression, gaze = "curious", THINKING_GAZE
        elif self._mood.verdict == "distress":  # The avatar must not smile right after distress.
            expression = "concerned"
        return AvatarPose(
            session=self._session_id,
            state=self.state,
            attentive=self.is_addressed,
            expression=expression,
            gaze=gaze,
        )
