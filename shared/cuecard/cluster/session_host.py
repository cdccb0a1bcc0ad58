"""Runs one worker for each session that this replica has claimed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol
from weakref import WeakValueDictionary

from structlog.contextvars import bind_contextvars

from cuecard.bus import Bus
from cuecard.bus.rpc import consume_session_inbox, publish_message, serve_requests
from cuecard.cluster.session_leases import LeaseHeldError, SessionLeaseManager
from cuecard.concurrency.tasks import run_in_background, run_until_first_completes
from cuecard.errors import UnavailableError
from cuecard.messages.base import SessionMessage, build_inbox_subject
from cuecard.messages.sessions import (
    ClaimSession,
    SessionClaimed,
    SessionClosed,
    SessionReleased,
    WorkerName,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS, SESSIONS
from cuecard.observability.redaction import build_log_fields
from cuecard.runtime.context import RunningService, Runtime


@dataclass(frozen=True)
class SessionContext:
    """A worker's handle on its session. `send` stamps messages with the lease's epoch."""

    bus: Bus
    session_id: str
    epoch: int

    async def send(self, message: SessionMessage) -> None:
        message.epoch = self.epoch
        await publish_message(self.bus, message)


class SessionWorker(Protocol):
    """The per-session part of a service."""

    @property
    def is_idle(self) -> bool:
        """Whether the session is between turns, so another replica can take over unnoticed."""

    async def handle(self, message: SessionMessage) -> None: ...

    async def run(self) -> None:
        """Run the worker's background tasks for as long as it owns the session."""


@asynccontextmanager
async def host_sessions(
    runtime: Runtime, service: WorkerName, create_worker: Callable[[SessionContext], SessionWorker]
) -> AsyncIterator[RunningService]:
    """Serve `ClaimSession` requests, with one worker for each session that is claimed."""
    host = _SessionHost(runtime, service, create_worker)
    stop_claims = asyncio.Event()
    listening = asyncio.Event()

    async def serve_claims() -> None:
        async with serve_requests(runtime.bus, ClaimSession, host.claim_session, service=service):
            listening.set()
            await stop_claims.wait()
        host.draining.set()

    async def drain() -> None:
        stop_claims.set()
        await host.draining.wait()
        await host.wait_until_empty()

    try:
        async with run_in_background(serve_claims(), host.lease_manager.run()):
            await listening.wait()
            yield RunningService(service, drain=drain)
    finally:
        for task in host.session_tasks:
            task.cancel()
        await host.wait_until_empty()


class _SessionHost:
    def __init__(
        self,
        runtime: Runtime,
        service: WorkerName,
        create_worker: Callable[[SessionContext], SessionWorker],
    ):
        self._runtime = runtime
        self._service = service
        self._create_worker = create_worker
        self.session_tasks: set[asyncio.Task[None]] = set()
        self.draining = asyncio.Event()
        self.lease_manager = SessionLeaseManager(runtime, service)
        self._claim_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        SESSIONS.labels(service).set_function(lambda: len(self.session_tasks))

    async def wait_until_empty(self) -> None:
        while self.session_tasks:
            await asyncio.wait(self.session_tasks)

    async def claim_session(self, request: ClaimSession) -> SessionClaimed:
        if len(self.session_tasks) >= self._runtime.settings.max_sessions:
            raise UnavailableError(f"the {self._service} service is full")
        owner_id: asyncio.Future[str] = asyncio.Future()
        task = asyncio.create_task(self._run_session(request.session, owner_id))
        self.session_tasks.add(task)
        task.add_done_callback(self.session_tasks.discard)
        futures: list[asyncio.Future[Any]] = [owner_id, task]
        await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        if not owner_id.done():
            raise UnavailableError(f"the {self._service} service could not claim the session")
        return SessionClaimed(replica=owner_id.result())

    async def _run_session(self, session_id: str, owner_id: asyncio.Future[str]) -> None:
        bind_contextvars(service=self._service, session=session_id)
        bus = self._runtime.bus
        try:
            async with AsyncExitStack() as stack:
                # A repeated claim must not be answered before the first is ready for messages.
                async with self._claim_locks.setdefault(session_id, asyncio.Lock()):
                    lease = await self.lease_manager.acquire_lease(session_id)
                    stack.push_async_callback(
                        publish_message, bus, SessionReleased(session=session_id)
                    )
                    stack.push_async_callback(self.lease_manager.release_lease, lease)
                    inbox = await stack.enter_async_context(
                        bus.subscribe(build_inbox_subject(session_id, self._service))
                    )
                    close_events = await stack.enter_async_context(
                        bus.subscribe(SessionClosed(session=session_id).subject)
                    )
                    worker = self._create_worker(SessionContext(bus, session_id, lease.epoch))
                    owner_id.set_result(self.lease_manager.replica_id)
                await run_until_first_completes(
                    consume_session_inbox(bus, inbox, worker.handle),
                    worker.run(),
                    lease.lost.wait(),
                    anext(close_events),
                    self._wait_for_handover(worker),
                )
        except LeaseHeldError as error:
            owner_id.set_result(error.owner_id)
        except UnavailableError as error:
            log.warning("session released", cause=str(error))
        except Exception as error:
            ERRORS.labels("handler").inc()
            log.error("session failed", **build_log_fields(error))

    async def _wait_for_handover(self, worker: SessionWorker) -> None:
        await self.draining.wait()
        while not worker.is_idle:  # noqa: ASYNC110 - polled only while the process is stopping
            await asyncio.sleep(0.05)
