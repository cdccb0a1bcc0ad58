"""Defines a spoken request to the robot, and the rules for amending and canceling one."""

from dataclasses import dataclass, replace
from typing import Literal

from cuecard.language.answer_tagger import normalize_words
from cuecard.language.locale import get_locales_with_fallback, get_restate_question
from cuecard.messages.cues import RecordReply
from cuecard.messages.robot import Proposal

# Within this window, an utterance amends a request that has not started: "but stay off the rug".
AMENDMENT_WINDOW_SECONDS = 45

type Phase = Literal[
    "planning", "planned", "discarded", "question", "read_back", "started", "withdrawn"
]


@dataclass(frozen=True)
class RobotRequest:
    """A spoken request to the robot, from planning through read-back to execution."""

    task: str
    request: str
    """The user's words, or "" if the request is inherited from an earlier visit."""
    at: float
    phase: Phase = "planning"
    """`discarded` means that the plan will not be spoken, but the words can still be amended."""
    proposal: Proposal | None = None
    """The planner's response in the phase `planned`, or None if `planning_error` is set."""
    planning_error: str = ""
    read_back: str = ""
    reply: str | None = None
    """The id of the reply that contains the read-back."""

    def apply_proposal(self, proposal: Proposal, now: float) -> RobotRequest | None:
        """Return the request once `proposal` is in a reply, or None if the proposal ends it."""
        if proposal.kind == "plan":
            return replace(self, phase="read_back", proposal=None, read_back=proposal.say, at=now)
        # Discard text that the robot could not parse, or it would block every later request.
        is_open = proposal.kind == "question" and not proposal.say.endswith(get_restate_question())
        return replace(self, phase="question", proposal=None, at=now) if is_open else None

    def was_read_back_played(self, playback: RecordReply) -> bool:
        read_back, played_text = (
            " ".join(normalize_words(text, "en")) for text in (self.read_back, playback.text)
        )
        return not playback.cut_off and read_back in played_text

    def merge_text(self, user_text: str, now: float) -> str:
        """Append `user_text` to this request's text if it can still be amended.

        This applies even if the result is too long to plan: the earlier text may hold an exclusion.
        """
        if self.phase in ("question", "read_back") and now - self.at >= AMENDMENT_WINDOW_SECONDS:
            return user_text
        # The planner reads the last sentence as the reply to its question.
        needs_full_stop = self.phase == "question" and self.request[-1:].isalnum()
        return f"{self.request}{'.' if needs_full_stop else ''} {user_text}"


def is_cancellation(user_text: str, language: str) -> bool:
    return normalize_words(user_text, language) in (
        normalize_words(phrase, language)
        for locale in get_locales_with_fallback(language)
        for phrase in locale.calls_off
    )
