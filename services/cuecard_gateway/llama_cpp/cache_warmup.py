"""Prefills the default system prompt at start-up, so that no first turn waits for it."""

from tenacity import retry, retry_if_exception_type, wait_fixed

from cuecard.bus import Bus
from cuecard.bus.rpc import send_request
from cuecard.errors import CuecardError, UnavailableError
from cuecard.messages.cues import PromptPrefix, RequestPrefix
from cuecard.observability.logging import log
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llm.protocol import LLM

RETRY_DELAY_SECONDS = 0.25


async def warm_up_slots(llm: LLM, bus: Bus, slot_count: int) -> None:
    """Send one prefill for each slot, since the server picks the least recently used one."""
    try:
        prefix = await _request_default_prefix(bus)
        for _ in range(slot_count):
            await llm.prefill_cache(prefix.messages, SlotHandle())
    except CuecardError as error:
        log.warning("cache prefill failed", cause=str(error))


# `prompt` may start later than `gateway`.
@retry(retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(RETRY_DELAY_SECONDS))
async def _request_default_prefix(bus: Bus) -> PromptPrefix:
    return await send_request(bus, RequestPrefix(session=None))
