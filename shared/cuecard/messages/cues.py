"""`gateway` and `prompt` use these messages to decide the next reply and to record it."""

from typing import Any, Literal

from cuecard.ids import Id
from cuecard.language.guardrails import Guard, Violation
from cuecard.messages.avatar import Mood
from cuecard.messages.base import EmptyResponse, Payload, Request, SessionMessage
from cuecard.messages.speech_events import ListeningContext, Utterance
from cuecard.messages.tools import ChatMessage, ToolCall, ToolSpec

SafetyCategory = Literal["unsuitable", "distress"]
TurnVerdict = Literal[
    "right", "wrong", "missed", "answered", "refused", "unclear", "help", "repeat", "thinking",
    "off_topic", "command", "silence", "garbled", "unsuitable", "distress", "fault",
    "skipped", "correction", "question",
]  # fmt: skip


class ToolOffer(Payload):
    """Offers tools to the LLM. If it calls one, `waiting` is spoken instead of its response."""

    messages: list[ChatMessage]
    """The tool selection prompt, sent first with `json_schema` if the LLM has no function calls."""
    tools: list[ToolSpec]
    json_schema: dict[str, Any]
    waiting: str


class Cue(Payload):
    """Specifies a reply: `line`, the LLM's response to `messages`, then `closing`, all optional."""

    visit: Id
    version: int
    """The version of the conversation state from which the cue was built."""
    scenario: str
    """The scenario's name in the registry, or `inline`."""
    line: str = ""
    messages: list[ChatMessage] = []
    recap_exchange_count: int = 0
    """How many previous exchanges the LLM must read, even if they are not in its KV cache."""
    closing: str = ""
    guard: Guard = Guard()
    otherwise: str = ""
    """The fallback line, spoken if the guard blocks the LLM's output."""
    offer: ToolOffer | None = None
    waits: bool = False
    """The conversation waits for a tool's outcome after this reply."""
    voice: str | None = None
    pronunciations: dict[str, str] = {}
    """Maps a written form to the text that the TTS receives instead."""
    mood: Mood = Mood()
    listening: ListeningContext
    """The context for the user's answer to this reply. Its language is also the reply's."""
    silence_seconds: float | None = None
    """The silence timeout, after which `gateway` requests another cue."""

    @property
    def is_empty(self) -> bool:
        return not (self.line or self.messages or self.closing)

    def build_closing(self, *, is_output_complete: bool) -> str:
        """Return the text after the LLM's output, with the fallback if it is blocked or empty."""
        return self.closing if is_output_complete else f"{self.otherwise} {self.closing}".strip()


class Trigger(Payload):
    """Describes the event that a cue responds to."""

    turn: Id
    utterance: Utterance | None
    """None if the agent begins the turn. The text is empty if the client only requests a reply."""
    silence: bool = False
    concern: SafetyCategory | None = None
    """The moderation endpoint's classification of the utterance."""
    at: float
    """The Unix time of the trigger. It is an input so that the commit repeats the draft exactly."""


class RequestCue(Request[Cue]):
    """`gateway` asks `prompt` for a cue. No state changes, so a draft can be discarded."""

    topic = "cuecard.prompt.cue"
    response_type = Cue

    session: Id
    trigger: Trigger


class CommitResult(Payload):
    """Reports whether a turn was committed."""

    committed: bool
    """False if the state has changed since the cue, or a newer `gateway` owns the session."""
    same_visit: bool = True
    """If false, the utterance belongs to a previous visit and must not be cued again."""


class CommitTurn(Request[CommitResult]):
    """`gateway` asks `prompt` to apply a cue's state transition. The request is idempotent."""

    topic = "cuecard.prompt.commit"
    response_type = CommitResult

    session: Id
    epoch: int
    reply: Id
    trigger: Trigger
    visit: Id
    version: int
    """The cue's `version`, just as `visit` is the cue's `visit`."""


class PromptPrefix(Payload):
    """Holds the messages with which the next LLM prompt will begin."""

    messages: list[ChatMessage]


class RecordReply(Request[PromptPrefix]):
    """`gateway` tells `prompt` how much of a committed reply was played, or corrects that text."""

    topic = "cuecard.prompt.record"
    response_type = PromptPrefix

    session: Id
    epoch: int
    reply: Id
    text: str
    cut_off: bool
    blocked: Violation | None = None
    stages: dict[str, float] = {}
    with_prefix: bool = False
    """Whether to respond with the next prompt's prefix, instead of an empty one."""


class ProposeToolCall(Request[EmptyResponse]):
    """`gateway` forwards the tool call that the LLM chose from the last committed reply's offer."""

    topic = "cuecard.prompt.propose"
    response_type = EmptyResponse

    session: Id
    reply: Id
    call: ToolCall


class ReconciliationResult(Payload):
    """Reports whether the conversation still waits for a tool's outcome or a robot's plan."""

    is_waiting: bool


class ReconcileSession(Request[ReconciliationResult]):
    """`gateway` has `prompt` repeat an overdue call or `CueAvailable`, which may have been lost."""

    topic = "cuecard.prompt.reconcile"
    response_type = ReconciliationResult

    session: Id


class CueAvailable(SessionMessage):
    """Tells `gateway` to request a cue once nobody is speaking, such as for a tool's result."""

    sender, to, kind = "prompt", "gateway", "cue_available"


class RequestPrefix(Request[PromptPrefix]):
    """`gateway` asks `prompt` for the next prompt's prefix, to warm the LLM's KV cache."""

    topic = "cuecard.prompt.prefix"
    response_type = PromptPrefix

    session: Id | None
    """None requests the prefix of a new session with the default scenario and no user."""
    said: str = ""
    """The interim transcript of a user who is still speaking."""
