"""Messages that carry tool calls to `tools`, and other services' LLM requests to `gateway`."""

from typing import Any, Literal

from pydantic import Field

from cuecard.ids import Id
from cuecard.messages.base import EmptyResponse, Message, Payload, Request


class ChatMessage(Payload):
    """One entry in an LLM prompt."""

    role: Literal["system", "user", "assistant"]
    content: str
    id: Id | None = None
    """The id of the history message, or of the tool call that this message reports."""


class ToolSpec(Payload):
    """Describes a tool to the LLM."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for the arguments."""


class ToolCatalog(Payload):
    """Lists the available tools."""

    tools: list[ToolSpec]
    problems: list[str]
    """An error message for each server or tool that cannot be used."""


class ListTools(Request[ToolCatalog]):
    """`prompt` or `web` asks `tools` for the available tools."""

    topic = "cuecard.tools.list"
    response_type = ToolCatalog


class ToolCall(Payload):
    """One invocation of a tool, with its arguments."""

    id: Id
    tool: str
    arguments: dict[str, Any]
    made_at: float | None = None
    """The Unix time of the call, if it may be dispatched again when its user returns."""


class ToolOutcome(Payload):
    """Holds the result or the error of a finished tool call."""

    status: Literal["done", "refused", "failed", "timed_out", "cancelled"]
    """`refused` means that the tool never ran; after `timed_out` or `cancelled` it may have."""
    result: Any = None
    error: str = ""
    """The error message for the operator. It is never spoken."""


class ToolCallStatus(Payload):
    """Reports whether a tool call has finished."""

    outcome: ToolOutcome | None
    """The outcome, or None if the tool is still running."""


class CallTool(Request[ToolCallStatus]):
    """`prompt` asks `tools` to start a call, or for its status. A call id runs at most once."""

    topic = "cuecard.tools.call"
    response_type = ToolCallStatus

    call: ToolCall
    session: Id | None = None
    """The session that receives `ReportToolOutcome` if this request starts the call."""


class ReportToolOutcome(Request[EmptyResponse]):
    """`tools` sends `prompt` the outcome of a call as soon as it is stored."""

    topic = "cuecard.prompt.outcome"
    response_type = EmptyResponse

    session: Id
    call: Id
    outcome: ToolOutcome


class DropToolCall(Message):
    """`prompt` tells `tools` to cancel a call that it no longer needs, and to delete its result."""

    topic = "cuecard.tools.drop"

    call: Id


class EraseToolCall(Request[EmptyResponse]):
    """`prompt` asks `tools` to confirm that a deleted user's tool result has been erased."""

    topic = "cuecard.tools.erase"
    response_type = EmptyResponse

    call: Id


class Completion(Payload):
    """Holds the text that the LLM generated."""

    text: str


class RequestCompletion(Request[Completion]):
    """A service asks `gateway` for a completion from the reasoning model, between live turns."""

    topic = "cuecard.gateway.complete"
    response_type = Completion

    messages: list[ChatMessage]
    max_tokens: int
    thinks: bool = False
    """Allow a hosted model to use reasoning tokens in addition to `max_tokens`."""
    json_schema: dict[str, Any] | None = None
    """The schema of the response. Some servers guarantee only JSON, so validate the response."""
    seconds: float
    """The caller's timeout."""


class ContinuationScores(Payload):
    """Holds one score per continuation, in the order of the request."""

    probabilities: list[float]
    """The probability of each continuation, or 0 for one that is not among the best."""


class ScoreContinuations(Request[ContinuationScores]):
    """`robot` asks `gateway` for the reasoning model's probability of each continuation."""

    topic = "cuecard.gateway.score"
    response_type = ContinuationScores

    messages: list[ChatMessage]
    begun: str = ""
    """The prefix of the response, which each continuation follows."""
    continuations: list[str] = Field(min_length=1, max_length=5000)
    best: int = Field(ge=1)
    """The number of top continuations to score. Each costs a forward pass per unshared token."""
    seconds: float
    """The caller's timeout."""
