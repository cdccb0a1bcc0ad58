"""Streams one session's tokens from the LLM, with a deadline on each token."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any

from cuecard.concurrency.tasks import TaskSpawner
from cuecard.messages.tools import ChatMessage
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llm.openai_compatible import REQUEST_TIMEOUT_SECONDS
from cuecard_gateway.llm.protocol import LLM

SLOW_START_SECONDS = 3
"""A server that has sent nothing for this long may be loading its model."""

type TokenQueue = asyncio.Queue[str | Exception | None]


class TokenReader:
    """Reads tokens through a queue, so that a request can outlive a missed deadline.

    Such a request stays open until its next token. A slow server thus keeps its progress, and the
    adaptive timeout grows to fit it.
    """

    def __init__(self, llm: LLM, spawn: TaskSpawner) -> None:
        self._llm = llm
        self._spawn = spawn
        self._slot = SlotHandle()
        self._has_timed_out = False
        self._clock = asyncio.get_running_loop().time

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], *, is_user_speaking: bool
    ) -> None:
        """Load `messages` into the LLM's KV cache, unless a newer request supersedes this one."""
        slot = self._slot
        slot.request_count = request_count = slot.request_count + 1
        async with slot.lock:
            if slot.request_count == request_count:
                await self._llm.prefill_cache(messages, slot, is_user_speaking=is_user_speaking)

    async def stream_tokens(
        self,
        messages: Sequence[ChatMessage],
        schema: dict[str, Any] | None = None,
        *,
        recap_exchange_count: int = 0,
    ) -> AsyncGenerator[str]:
        """Yield the tokens of a reply, or of JSON that fits `schema`.

        Raises:
            ModelError: The request failed, or made no progress within the token timeout.
        """
        if not self._llm.has_slots or (self._has_timed_out and self._slot.lock.locked()):
            self._slot = SlotHandle()  # Never queue behind a request that may be hung.
        slot, self._has_timed_out = self._slot, False
        slot.request_count += 1
        queue: TokenQueue = asyncio.Queue()
        tokens = self._llm.stream_reply(
            messages, slot, schema, recap_exchange_count=recap_exchange_count
        )
        request = self._spawn(self._fill_queue(queue, tokens, messages, slot))
        started_at = self._clock()
        try:
            while (token := await self._get_token(queue, slot)) is not None:
                if token:
                    yield token
        finally:
            queue.shutdown()
            idle_seconds = self._clock() - max(started_at, slot.progressed_at)
            # A llama.cpp slot stays busy until its next token, so canceling would not free it.
            if not self._llm.has_slots and idle_seconds < SLOW_START_SECONDS:
                request.cancel()

    async def _get_token(self, queue: TokenQueue, slot: SlotHandle) -> str | None:
        started_at = self._clock()
        while queue.empty():
            timeout = self._llm.token_timeout_seconds
            deadline = max(started_at, slot.progressed_at) + timeout
            if self._clock() >= deadline:
                self._has_timed_out = True
                raise self._llm.record_timeout(timeout)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    return _unwrap_item(await queue.get())
        return _unwrap_item(queue.get_nowait())

    async def _fill_queue(
        self,
        queue: TokenQueue,
        tokens: AsyncGenerator[str],
        messages: Sequence[ChatMessage],
        slot: SlotHandle,
    ) -> None:
        request_count = slot.request_count
        with suppress(asyncio.QueueShutDown):
            try:
                async with asyncio.timeout(REQUEST_TIMEOUT_SECONDS), slot.lock:
                    queue.put_nowait("")  # Raises if the reader left while the slot was busy.
                    text = ""
                    async with aclosing(tokens):
                        async for token in tokens:
                            queue.put_nowait(token)
                            text += token
                queue.put_nowait(None)
                is_shortened = self._llm.has_slots and slot.cached_messages != messages
                if is_shortened and slot.request_count == request_count:
                    # Restore the omitted history while the reply plays.
                    history = [*messages, ChatMessage(role="assistant", content=text)]
                    await self.prefill_cache(history, is_user_speaking=False)
            except TimeoutError:
                queue.put_nowait(self._llm.record_timeout(REQUEST_TIMEOUT_SECONDS))
            except Exception as error:
                queue.put_nowait(error)


def _unwrap_item(item: str | Exception | None) -> str | None:
    if isinstance(item, Exception):
        raise item
    return item
