"""Pins each conversation to the llama.cpp slot that holds its KV cache.

A cache miss costs seconds. For a request without `id_slot`, the server picks an idle slot, saves
that slot's cache to RAM, and restores the request's own cache if one was saved. It reports which
slot it picked only at the end of the response.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from cuecard.messages.tools import ChatMessage

# If a server matches prompts to slots by similarity, a request for a busy slot restores its saved
# cache underneath the reply in progress there. The built-in server disables matching, and
# advertises that with this model tag.
SLOT_PINNING_TAG = "slots-by-number"
# After a disconnect, a slot stays busy for a token or two.
SLOT_RELEASE_DELAY_SECONDS = 1
LLAMA_CPP_REQUEST_OPTIONS: dict[str, object] = {
    "verbose": True,
    # When old history is dropped, shift the remaining KV cache instead of recomputing it.
    "n_cache_reuse": 16,
    # Progress reports let the server detect a disconnect while it processes the prompt, and keep a
    # long prompt from looking like a stall.
    "return_progress": True,
    "stream_options": {"include_usage": True},
}


@dataclass
class SlotHandle:
    """One conversation's reference to a server slot. `slot_id` is None while it is unknown."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Serializes requests, because a slot serves one at a time."""
    slot_id: int | None = None
    disconnected_at: float = float("-inf")
    progressed_at: float = float("-inf")
    """Event loop time of the last token or report of prompt progress, of any of its requests."""
    cached_messages: Sequence[ChatMessage] = ()
    """The prompt of the last request, which the server has cached unless it has been evicted."""
    request_count: int = 0
    """A prefill stops when this changes, because a newer request then needs the slot."""


class SlotAllocator:
    """Tracks which conversation's cache is in each slot of one server."""

    def __init__(self) -> None:
        self.supports_pinning = False
        self.active_request_count = 0
        """The number of requests that are running or queued."""
        self._unassigned_request_count = 0
        self._handles_by_slot_id: dict[int, SlotHandle] = {}

    @asynccontextmanager
    async def reserve_slot(self, slot: SlotHandle) -> AsyncIterator[dict[str, object]]:
        """Yield the request options that select the conversation's slot, if it is known."""
        self.active_request_count += 1
        try:
            if slot.slot_id is not None and not self._unassigned_request_count:
                yield {"id_slot": slot.slot_id}
            else:
                async with self._use_any_slot(slot):
                    yield {}
        finally:
            self.active_request_count -= 1

    def record_assignment(self, slot: SlotHandle, slot_id: int) -> None:
        if self.supports_pinning:
            if (evicted := self._handles_by_slot_id.get(slot_id)) and evicted.slot_id == slot_id:
                evicted.slot_id = None
            slot.slot_id, self._handles_by_slot_id[slot_id] = slot_id, slot

    @asynccontextmanager
    async def _use_any_slot(self, slot: SlotHandle) -> AsyncIterator[None]:
        """Let the server pick a slot. Until it reports which, no known assignment is reliable."""
        # The server cannot save a cache, and thus cannot restore it, while its slot is busy.
        now = asyncio.get_running_loop().time()
        await asyncio.sleep(slot.disconnected_at + SLOT_RELEASE_DELAY_SECONDS - now)
        slot.slot_id = None
        self._unassigned_request_count += 1
        try:
            yield
        finally:
            self._unassigned_request_count -= 1
            if slot.slot_id is None:
                for handle in self._handles_by_slot_id.values():
                    handle.slot_id = None
