"""Assigns worker replicas to a session, and replaces those that drain or fail."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from cuecard.bus.rpc import publish_message, send_hedged_request
from cuecard.cluster.lease import LEASE_TTL_SECONDS
from cuecard.cluster.session_lease_records import build_lease_key, find_live_owners
from cuecard.errors import UnavailableError
from cuecard.messages.sessions import REQUIRED_WORKERS, ClaimSession, SessionClosed, WorkerName
from cuecard.observability.logging import log
from cuecard.runtime.context import Runtime
from cuecard_web.sessions.failure_detector import (
    HEARTBEAT_POLL_INTERVAL_SECONDS,
    AssignedWorkers,
    FailureDetector,
)

CLAIM_TIMEOUT_SECONDS = 4
CLAIM_HEDGE_DELAY_SECONDS = 0.25
RECLAIM_HEDGE_DELAY_SECONDS = 0.08
"""A reclaim is hedged sooner, since a frozen owner stays in the queue group and drops claims."""
OPTIONAL_WORKERS: tuple[WorkerName, ...] = ("vision", "avatar")
# The periodic recheck covers a lost `SessionReleased` message.
RECHECK_INTERVAL_SECONDS = 10


class WorkerAssignment:
    """Tracks which replica of each service serves one session."""

    def __init__(
        self, runtime: Runtime, failure_detector: FailureDetector, session_id: str
    ) -> None:
        self._bus, self._store = runtime.bus, runtime.store
        self._failure_detector = failure_detector
        self.session_id = session_id
        self.workers = AssignedWorkers()
        self._lost_services: set[str] = set()

    async def assign_workers(self) -> None:
        for service in REQUIRED_WORKERS:
            await self._assign_worker(service)

    async def release_previous_workers(self) -> None:
        """Close the workers of the previous connection, which hold mid-stream state."""
        await publish_message(self._bus, SessionClosed(session=self.session_id))
        with suppress(TimeoutError):
            async with asyncio.timeout(LEASE_TTL_SECONDS):
                for service in REQUIRED_WORKERS:
                    await self._wait_for_release(service)

    async def assign_optional_worker(self, service: WorkerName) -> bool:
        """Assign a worker that the conversation does not require. Return False if none accepts."""
        if service not in self.workers.replicas:
            with suppress(UnavailableError):
                await self._assign_worker(service, 1)
        return service in self.workers.replicas

    async def maintain_workers(
        self, on_lost_gateway: Callable[[], Awaitable[None]], on_new_gateway: Callable[[], None]
    ) -> NoReturn:
        workers = self.workers
        with self._failure_detector.monitor_workers(workers):
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECHECK_INTERVAL_SECONDS):
                        await workers.failure_suspected.wait()
                workers.failure_suspected.clear()
                try:
                    await self._remove_lost_workers()
                    if "audio" not in workers.replicas:
                        await self._replace_worker("audio")
                    if "gateway" not in workers.replicas:
                        await on_lost_gateway()
                        await self._replace_worker("gateway")
                        on_new_gateway()
                    for service in OPTIONAL_WORKERS:
                        if service in self._lost_services:
                            await self.assign_optional_worker(service)
                    self._lost_services.clear()
                except UnavailableError:
                    await asyncio.sleep(HEARTBEAT_POLL_INTERVAL_SECONDS)
                    workers.failure_suspected.set()

    async def _wait_for_release(self, service: WorkerName) -> None:
        with self._store.watch(build_lease_key(service, self.session_id)) as watch:
            while (await self._load_owners(service))[service]:
                await watch.wait(HEARTBEAT_POLL_INTERVAL_SECONDS)  # A heartbeat expires unreported.

    async def _remove_lost_workers(self) -> None:
        if not self._failure_detector.are_heartbeats_current:
            raise UnavailableError("replica heartbeats are not yet current after a store outage")
        for service, owner_id in (await self._load_owners(*self.workers.replicas)).items():
            if owner_id != self.workers.replicas[service]:
                del self.workers.replicas[service]
                self._lost_services.add(service)

    async def _replace_worker(self, service: WorkerName) -> None:
        await self._assign_worker(service)
        log.info("session taken over", by=service)

    async def _load_owners(self, *services: str) -> dict[str, str | None]:
        entries = await self._store.get_many(
            [build_lease_key(service, self.session_id) for service in services]
        )
        return dict(zip(services, await find_live_owners(self._store, entries), strict=True))

    async def _assign_worker(
        self, service: WorkerName, timeout_seconds: float = CLAIM_TIMEOUT_SECONDS
    ) -> None:
        """Retry after a rejection, since the next replica may have capacity."""
        request = ClaimSession(service=service, session=self.session_id)
        hedge_delay = (
            RECLAIM_HEDGE_DELAY_SECONDS
            if service in self._lost_services
            else CLAIM_HEDGE_DELAY_SECONDS
        )
        response = await send_hedged_request(
            self._bus, request, timeout_seconds, max_failures=6, hedge_delay=hedge_delay
        )
        self.workers.replicas[service] = response.replica
