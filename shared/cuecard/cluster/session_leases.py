"""Acquires a replica's session leases, sends its heartbeat, and detects lost leases."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NoReturn

from cuecard.bus.rpc import publish_message
from cuecard.clock import get_loop_time
from cuecard.cluster.lease import LEASE_RENEWAL_SECONDS, LEASE_TTL_SECONDS, RENEWALS_PER_TTL, Lease
from cuecard.cluster.session_lease_records import (
    SESSION_LEASE_TTL_SECONDS,
    HeartbeatRecord,
    SessionLeaseRecord,
    find_live_owners,
)
from cuecard.cluster.session_presence import PRESENCE_TTL_SECONDS, SessionPresence
from cuecard.errors import ConflictError, UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.sessions import ReplicaReconnected
from cuecard.runtime.context import Runtime
from cuecard.store.protocol import ABSENT

AUDIT_INTERVAL_SECONDS = PRESENCE_TTL_SECONDS / 2


class LeaseHeldError(ConflictError):
    """A live replica, possibly this one, already owns the lease on a session."""

    def __init__(self, session_id: str, owner_id: str) -> None:
        super().__init__(f"replica {owner_id} owns session {session_id}")
        self.owner_id = owner_id


@dataclass(eq=False)
class SessionLease(Lease):
    """A lease on one session. `lost` is set when it is taken over or the session disappears."""

    lost: asyncio.Event = field(default_factory=asyncio.Event)
    renewed_at: float = field(default_factory=get_loop_time)
    was_missing: bool = False


class SessionLeaseManager:
    """Manages the session leases of one replica of a service."""

    def __init__(self, runtime: Runtime, service: str) -> None:
        self._bus, self._store, self._service = runtime.bus, runtime.store, service
        self.replica_id = generate_id(service)
        self._leases: dict[SessionLease, str] = {}
        """The session id of each lease."""
        self._heartbeat_counter = count()
        self._last_heartbeat_at = float("-inf")
        self._has_heartbeat_expired = False

    async def acquire_lease(self, session_id: str) -> SessionLease:
        """Acquire the lease on `session_id` by compare-and-set, or raise `LeaseHeldError`."""
        name, revision = f"{self._service}:{session_id}", ABSENT
        record = SessionLeaseRecord(replica=self.replica_id, claim=generate_id("c"))
        if get_loop_time() - self._last_heartbeat_at > LEASE_RENEWAL_SECONDS:
            await self._send_heartbeat()
        while True:
            if lease := await SessionLease.acquire_record(
                self._store, name, record, SESSION_LEASE_TTL_SECONDS, revision
            ):
                self._leases[lease] = session_id
                return lease
            entry = await self._store.get(record.build_key(name))
            (owner_id,) = await find_live_owners(self._store, [entry])
            # A record that names this replica may be left over from a failed write or release.
            is_in_use = entry and any(owned.value == entry.data for owned in self._leases)
            if owner_id and (is_in_use or owner_id != self.replica_id):
                raise LeaseHeldError(session_id, owner_id)
            revision = entry.revision if entry else ABSENT

    async def release_lease(self, lease: SessionLease) -> None:
        self._leases.pop(lease, None)
        await lease.release()

    async def run(self) -> NoReturn:
        """Send heartbeats and audit the leases.

        While the store is down no other replica can acquire a lease, so the sessions continue.
        """
        next_audit_at, reconnect_count = 0.0, self._bus.reconnect_count
        while True:
            await asyncio.sleep(LEASE_RENEWAL_SECONDS)
            if reconnect_count != (reconnect_count := self._bus.reconnect_count):
                await publish_message(self._bus, ReplicaReconnected(replica=self.replica_id))
            if not self._leases:
                continue
            with suppress(UnavailableError):
                await self._send_heartbeat()
                if self._has_heartbeat_expired:
                    await self._audit_leases()
                    self._has_heartbeat_expired = False
                elif (now := get_loop_time()) > next_audit_at:
                    next_audit_at = now + AUDIT_INTERVAL_SECONDS
                    await self._audit_leases()
                    await self._audit_presence()

    async def _send_heartbeat(self) -> None:
        started_at = get_loop_time()
        heartbeat = HeartbeatRecord(count=next(self._heartbeat_counter))
        await self._store.put(
            HeartbeatRecord.build_key(self.replica_id), heartbeat.encode(), ttl=LEASE_TTL_SECONDS
        )
        self._has_heartbeat_expired |= get_loop_time() - self._last_heartbeat_at > LEASE_TTL_SECONDS
        self._last_heartbeat_at = started_at

    async def _audit_leases(self) -> None:
        leases = list(self._leases)
        entries = await self._store.get_many([lease.key for lease in leases])
        for lease, entry in zip(leases, entries, strict=True):
            if entry is None or entry.data != lease.value:
                lease.lost.set()
            elif get_loop_time() - lease.renewed_at > lease.ttl / RENEWALS_PER_TTL:
                await lease.renew()
                lease.renewed_at = get_loop_time()

    async def _audit_presence(self) -> None:
        """End sessions whose `web` replica crashed, and so never published their closure."""
        leases = list(self._leases)
        presence_entries = await self._store.get_many(
            [SessionPresence.build_key(session_id) for session_id in self._leases.values()]
        )
        for lease, presence in zip(leases, presence_entries, strict=True):
            if lease.was_missing and not presence:  # Twice, as a store outage also expires it.
                lease.lost.set()
            lease.was_missing = not presence
