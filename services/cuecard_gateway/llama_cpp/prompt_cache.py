"""Fits each request to what a llama.cpp server has cached, and fills that cache between turns."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from cuecard_gateway.llama_cpp.prefill_budget import Messages, PrefillBudget
from cuecard_gateway.llama_cpp.slot_allocator import SlotAllocator, SlotHandle

type ChunkObserver = Callable[[dict[str, Any]], None]
type RequestSender = Callable[[Messages, ChunkObserver], AsyncGenerator[str]]


class _CacheEvictedError(Exception):
    """The server has lost so much of a prompt's KV cache that a shorter prompt is faster."""


class PromptCache:
    """Applies one server's `PrefillBudget` to the requests of all conversations."""

    def __init__(self, slot_allocator: SlotAllocator, slot_count: int) -> None:
        self._slot_allocator = slot_allocator
        self._slot_count = slot_count
        self.budget = PrefillBudget()

    def stream_reply(
        self,
        messages: Messages,
        slot: SlotHandle,
        send: RequestSender,
        *,
        recap_exchange_count: int,
    ) -> AsyncGenerator[str]:
        select = partial(
            self.budget.select_for_reply, messages, recap_exchange_count=recap_exchange_count
        )
        return self._send_selection(select, slot, send)

    async def prefill_messages(
        self, messages: Messages, slot: SlotHandle, send: RequestSender, *, is_user_speaking: bool
    ) -> None:
        budget, request_count = self.budget, slot.request_count
        select = partial(
            budget.select_for_reply if is_user_speaking else budget.select_for_step, messages
        )
        for _ in messages:
            is_last_step = is_user_speaking or select(slot.cached_messages) == messages
            # A queued request would delay the replies behind it, and a long prefill slows them all.
            max_request_count = self._slot_count if is_last_step else 1
            if self._slot_allocator.active_request_count >= max_request_count:
                return
            async with aclosing(self._send_selection(select, slot, send)) as tokens:
                async for _ in tokens:
                    pass
            is_complete = is_user_speaking or slot.cached_messages == messages
            if is_complete or slot.request_count != request_count:
                return

    async def _send_selection(
        self, select_messages: Callable[[Messages], Messages], slot: SlotHandle, send: RequestSender
    ) -> AsyncGenerator[str]:
        """Send the messages that suit the slot's cache, and start again if it has been evicted."""
        shorter_messages = select_messages(())
        for messages in (select_messages(slot.cached_messages), shorter_messages):
            slot.cached_messages = messages
            with suppress(_CacheEvictedError):
                observe_chunk = partial(self._track_prefill, messages, shorter_messages)
                async with aclosing(send(messages, observe_chunk)) as tokens:
                    async for token in tokens:
                        yield token
                return

    def _track_prefill(
        self, messages: Messages, shorter_messages: Messages, chunk: dict[str, Any]
    ) -> None:
        """Measure the prefill rate, and raise `_CacheEvictedError` if a restart is faster."""
        if (timings := chunk.get("timings")) and timings["prompt_n"] > 0:
            self.budget.seconds_per_token.record(timings["prompt_ms"] / 1000, timings["prompt_n"])
        if not (progress := chunk.get("prompt_progress")):
            return
        # A batch cannot be interrupted, and a stock server's first batch is the whole prompt.
        if self._slot_allocator.supports_pinning or progress["processed"] > progress["cache"]:
            unprocessed_share = 1 - progress["processed"] / progress["total"]
            if self.budget.should_restart(messages, shorter_messages, unprocessed_share):
                raise _CacheEvictedError
