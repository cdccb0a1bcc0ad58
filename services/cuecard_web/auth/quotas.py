"""Per-token limits on concurrent sessions and on the request rate."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cachetools import LRUCache
from fastapi import HTTPException

from cuecard.cluster.lease import Lease
from cuecard.cluster.session_presence import PRESENCE_TTL_SECONDS
from cuecard.concurrency.token_bucket import TokenBucket
from cuecard.errors import UnavailableError
from cuecard.ids import generate_id
from cuecard.runtime.context import Runtime
from cuecard.store import Record
from cuecard.store.protocol import ABSENT
from cuecard.store.records import load_records_by_name
from cuecard_web.auth.tokens import Grant, Principal

BURST_SECONDS = 5
# An immediate 429 would only make a client in a retry loop send faster.
REJECTION_DELAY_SECONDS = 0.5
MAX_BUCKET_COUNT = 10_000
REQUESTS_PER_CONNECTION = 4  # A WebSocket connection makes work for every service.


class SessionSlot(Record):
    """One of a token's concurrent sessions, counted across all replicas."""

    kind = "slot"

    session: str
    claim: str = ""
    """Unique to each connection of the session."""


class RequestRateLimiter:
    """Limits requests with one token bucket for each token id, local to this replica."""

    def __init__(self, requests_per_second: float) -> None:
        self._requests_per_second = requests_per_second
        self._buckets = LRUCache[str, TokenBucket](MAX_BUCKET_COUNT)

    async def charge_request(self, token_id: str, *, is_connection: bool) -> None:
        bucket = self._buckets.setdefault(token_id, TokenBucket(BURST_SECONDS))
        request_count = REQUESTS_PER_CONNECTION if is_connection else 1
        if not bucket.try_consume(request_count / self._requests_per_second):
            detail = f"A client's token may make {self._requests_per_second:g} requests a second."
            await asyncio.sleep(REJECTION_DELAY_SECONDS)
            raise HTTPException(429, detail, {"Retry-After": "1"})


@asynccontextmanager
async def hold_session_slot(
    runtime: Runtime, caller: Principal, session_id: str
) -> AsyncIterator[None]:
    """Hold and renew one of the caller's session slots. Operators have no limit."""
    if not isinstance(caller, Grant) or caller.role == "operator":
        yield
        return
    async with (await _acquire_session_slot(runtime, caller.id, session_id)).hold():
        yield


async def _acquire_session_slot(runtime: Runtime, token_id: str, session_id: str) -> Lease:
    """Take over the slot of the session's previous connection, or else acquire a free one."""
    store, max_sessions = runtime.store, runtime.settings.sessions_per_token
    names = [f"{token_id}:{index}" for index in range(max_sessions)]
    slots = await load_records_by_name(store, SessionSlot, names)
    candidates = [
        (name, slot.revision) for name, slot in slots.items() if slot.session == session_id
    ]
    candidates += [(name, ABSENT) for name in names if name not in slots]
    record = SessionSlot(session=session_id, claim=generate_id("c"))
    for name, revision in candidates:
        if lease := await Lease.acquire_record(store, name, record, PRESENCE_TTL_SECONDS, revision):
            return lease
    raise UnavailableError(f"this token has {max_sessions} sessions open, which is its limit")
