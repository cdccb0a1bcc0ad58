"""The planners' interface to the LLM, which the `gateway` service hosts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from cuecard.bus import Bus
from cuecard.bus.rpc import send_request
from cuecard.messages.robot import PLANNING_TIMEOUT_SECONDS
from cuecard.messages.tools import ChatMessage, RequestCompletion, ScoreContinuations

type JsonSchema = dict[str, Any]
LLM_TIMEOUT_SECONDS = PLANNING_TIMEOUT_SECONDS - 10


class PlannerLLM(Protocol):
    """Generates and scores text for the planners."""

    async def complete(
        self, messages: list[ChatMessage], max_tokens: int, schema: JsonSchema | None = None
    ) -> str: ...

    async def score_continuations(
        self, messages: list[ChatMessage], prefix: str, continuations: list[str], top_k: int
    ) -> list[float]:
        """Return each continuation's probability after `prefix`, or 0 outside the `top_k`."""


class BusLLMClient:
    """Implements `PlannerLLM` with requests to `gateway` over the bus."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def complete(
        self, messages: list[ChatMessage], max_tokens: int, schema: JsonSchema | None = None
    ) -> str:
        request = RequestCompletion(
            messages=messages,
            max_tokens=max_tokens,
            json_schema=schema,
            seconds=LLM_TIMEOUT_SECONDS,
        )
        return (await send_request(self._bus, request, LLM_TIMEOUT_SECONDS + 1)).text

    async def score_continuations(
        self, messages: list[ChatMessage], prefix: str, continuations: list[str], top_k: int
    ) -> list[float]:
        request = ScoreContinuations(
            messages=messages,
            begun=prefix,
            continuations=continuations,
            best=top_k,
            seconds=LLM_TIMEOUT_SECONDS,
        )
        return (await send_request(self._bus, request, LLM_TIMEOUT_SECONDS + 1)).probabilities


def build_few_shot_prompt(
    system_prompt: str, examples: Iterable[tuple[str, str]], question: str
) -> list[ChatMessage]:
    """Build a prompt with `question` last, so that the server can cache the constant prefix."""
    messages = [ChatMessage(role="system", content=system_prompt)]
    for user_text, assistant_text in examples:
        messages.append(ChatMessage(role="user", content=user_text))
        messages.append(ChatMessage(role="assistant", content=assistant_text))
    return [*messages, ChatMessage(role="user", content=question)]


def build_enum_schema(choices: Sequence[str]) -> JsonSchema:
    return {"enum": list(choices)}


def build_object_schema(
    fields: Mapping[str, JsonSchema], optional: Mapping[str, JsonSchema] | None = None
) -> JsonSchema:
    return {
        "type": "object",
        "properties": {**fields, **(optional or {})},
        "required": list(fields),
        "additionalProperties": False,
    }
