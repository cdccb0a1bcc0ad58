"""The protocol through which the gateway uses a large language model (LLM)."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, Protocol

from cuecard.errors import ModelError
from cuecard.messages.tools import ChatMessage, ScoreContinuations
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle


class LLM(Protocol):
    """An LLM streams replies for live turns, and completions for background work."""

    @property
    def has_slots(self) -> bool:
        """Whether each conversation's KV cache has a slot, which serves one request at a time."""

    @property
    def token_timeout_seconds(self) -> float:
        """How long a turn may wait for a token or a report of prompt progress."""

    def record_timeout(self, seconds: float) -> ModelError:
        """Record that a turn stopped waiting after `seconds`, and return the error to raise."""

    def stream_reply(
        self,
        messages: Sequence[ChatMessage],
        slot: SlotHandle,
        schema: dict[str, Any] | None = None,
        *,
        recap_exchange_count: int = 0,
    ) -> AsyncGenerator[str]:
        """Yield the tokens of a reply, or of JSON that conforms to `schema`.

        Messages before the last `recap_exchange_count` exchanges may be omitted if they would be
        slow to prefill.
        """

    def stream_completion(
        self,
        messages: Sequence[ChatMessage],
        max_tokens: int,
        allow_reasoning: bool = False,
        schema: dict[str, Any] | None = None,
    ) -> AsyncGenerator[str]:
        """Yield the tokens of a background completion, which may be canceled at any time."""

    async def score_continuations(self, request: ScoreContinuations) -> list[float]:
        """Return the probability of each of `request.continuations`."""

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], slot: SlotHandle, *, is_user_speaking: bool = False
    ) -> None:
        """Load `messages`, a prefix of the next prompt, into the KV cache if a slot is free.

        A long uncached history is loaded in steps, until a newer request needs `slot` or the CPU.
        With `is_user_speaking` it is omitted, as it will be from the reply's prompt.
        """
