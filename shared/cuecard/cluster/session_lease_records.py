"""Stored records for session leases, which one heartbeat per replica keeps valid.

A lease names the replica that owns a session, and is valid while that replica's heartbeat exists.
Its first revision is its epoch, which fences off an owner that resumes after a pause.
"""

from collections.abc import Sequence

from cuecard.store.protocol import Entry, Store
from cuecard.store.records import Record

SESSION_LEASE_TTL_SECONDS = 3600
"""Only cleans up abandoned records. The heartbeat decides whether a lease is valid."""


class HeartbeatRecord(Record):
    """Shows that a replica is alive. It expires unless the replica rewrites it."""

    kind = "pulse"

    count: int


class SessionLeaseRecord(Record):
    """Names the replica that owns a session. `claim` is unique to each acquisition."""

    kind = "seat"

    replica: str
    claim: str


def build_lease_key(service: str, session_id: str) -> str:
    return SessionLeaseRecord.build_key(f"{service}:{session_id}")


async def find_live_owners(store: Store, entries: Sequence[Entry | None]) -> list[str | None]:
    """Return the owner of each lease, or None if it is absent or its owner has no heartbeat."""
    owner_ids = [entry and SessionLeaseRecord.decode(entry).replica for entry in entries]
    known_ids = [replica_id for replica_id in owner_ids if replica_id]
    heartbeats = await store.get_many(
        [HeartbeatRecord.build_key(replica_id) for replica_id in known_ids]
    )
    live_ids = {
        replica_id for replica_id, heartbeat in zip(known_ids, heartbeats, strict=True) if heartbeat
    }
    return [replica_id if replica_id in live_ids else None for replica_id in owner_ids]
