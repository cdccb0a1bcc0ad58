"""Detects failures of the replicas that serve this replica's sessions."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NoReturn

from pydantic import ValidationError

from cuecard.bus import Subscription
from cuecard.cluster.lease import LEASE_RENEWAL_SECONDS
from cuecard.cluster.session_lease_records import HeartbeatRecord
from cuecard.errors import UnavailableError
from cuecard.messages.sessions import ReplicaReconnected
from cuecard.runtime.context import Runtime

HEARTBEAT_POLL_INTERVAL_SECONDS = 0.25


@dataclass(eq=False)
class AssignedWorkers:
    """The replicas that serve one session, and signals that they may have failed."""

    replicas: dict[str, str] = field(default_factory=dict)
    """Replica ids by service name."""
    failure_suspected: asyncio.Event = field(default_factory=asyncio.Event)
    message_loss_suspected: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when a bus connection was down, so messages to or from a worker may have been lost."""


class FailureDetector:
    """Polls all replicas' heartbeats in one read, whose cost does not grow with the sessions."""

    def __init__(self, runtime: Runtime) -> None:
        self._bus, self._store = runtime.bus, runtime.store
        self._monitored: set[AssignedWorkers] = set()
        self._trusted_at = 0.0

    @property
    def are_heartbeats_current(self) -> bool:
        """False just after a store outage, when all heartbeats have expired and await renewal."""
        return asyncio.get_running_loop().time() >= self._trusted_at

    @contextmanager
    def monitor_workers(self, workers: AssignedWorkers) -> Iterator[None]:
        self._monitored.add(workers)
        try:
            yield
        finally:
            self._monitored.remove(workers)

    async def poll_heartbeats(self) -> NoReturn:
        clock, reconnect_count = asyncio.get_running_loop().time, self._bus.reconnect_count
        while True:
            await asyncio.sleep(HEARTBEAT_POLL_INTERVAL_SECONDS)
            if reconnect_count != (reconnect_count := self._bus.reconnect_count):
                for workers in self._monitored:
                    workers.message_loss_suspected.set()
            replica_ids = {
                replica for workers in self._monitored for replica in workers.replicas.values()
            }
            started_at, heartbeats = clock(), None
            with suppress(UnavailableError):
                heartbeats = await self._store.get_many(
                    [HeartbeatRecord.build_key(replica_id) for replica_id in replica_ids]
                )
            if heartbeats is None or clock() - started_at > LEASE_RENEWAL_SECONDS:
                self._trusted_at = clock() + 2.5 * LEASE_RENEWAL_SECONDS
            elif self.are_heartbeats_current and not all(heartbeats):
                dead_ids = {
                    replica_id
                    for replica_id, heartbeat in zip(replica_ids, heartbeats, strict=True)
                    if not heartbeat
                }
                for workers in self._monitored:
                    if not dead_ids.isdisjoint(workers.replicas.values()):
                        workers.failure_suspected.set()

    async def handle_reconnections(self, reconnections: Subscription) -> None:
        async for delivery in reconnections:
            with suppress(ValidationError):
                replica = ReplicaReconnected.decode(delivery.data).replica
                for workers in self._monitored:
                    if replica in workers.replicas.values():
                        workers.message_loss_suspected.set()
