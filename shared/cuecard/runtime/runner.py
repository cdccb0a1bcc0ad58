"""Runs one service or all of them: start, report readiness, drain on a signal, stop."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress

import uvloop
from starlette.responses import PlainTextResponse

from cuecard.cluster.discovery import serve_discovery_requests
from cuecard.cluster.instance_lock import lock_store
from cuecard.concurrency.tasks import run_in_background, run_until_first_completes
from cuecard.messages.health import DiscoverReplicas
from cuecard.observability.health import HealthMonitor, build_infrastructure_checks
from cuecard.observability.logging import configure_logging, log
from cuecard.observability.metrics import READY
from cuecard.runtime.context import RunningService, Runtime, ServiceFactory, open_runtime
from cuecard.runtime.http_server import HealthEndpoints, get_listener_url, open_listener, serve_http
from cuecard.runtime.memory_trimming import trim_memory_periodically
from cuecard.settings import Settings


def run_services(
    services: Sequence[ServiceFactory],
    settings: Settings,
    port: int,
    on_ready: Callable[[str], None],
) -> None:
    configure_logging(settings)
    # Bind first, so that a busy port is reported at once.
    with open_listener(settings.host, port) as listener:
        uvloop.run(_run_until_signaled(services, settings, listener, on_ready))


async def _run_until_signaled(
    services: Sequence[ServiceFactory],
    settings: Settings,
    listener: socket.socket,
    on_ready: Callable[[str], None],
) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(
            signal_number, signals.put_nowait, signal_number
        )
    endpoints = HealthEndpoints()
    running_services: list[RunningService] = []

    async def run_until_canceled() -> None:
        needs_store_lock = settings.redis_url and not settings.nats_url
        async with (
            open_runtime(settings) as runtime,
            lock_store(runtime.store) if needs_store_lock else nullcontext(),
            start_services(services, runtime, endpoints) as started_services,
        ):
            running_services.extend(started_services)
            on_ready(get_listener_url(listener))
            await trim_memory_periodically()

    async with serve_http(endpoints, listener), run_in_background(run_until_canceled()):
        if await signals.get() == signal.SIGTERM:
            endpoints.get_readiness_blockers = lambda: ["draining"]
            log.info("draining")
            with suppress(TimeoutError):
                async with asyncio.timeout(settings.drain_seconds):
                    await run_until_first_completes(
                        _drain_services(running_services), signals.get()
                    )


async def _drain_services(services: Sequence[RunningService]) -> None:
    await asyncio.gather(*(service.drain() for service in services if service.drain))


@asynccontextmanager
async def start_services(
    services: Sequence[ServiceFactory], runtime: Runtime, endpoints: HealthEndpoints
) -> AsyncIterator[list[RunningService]]:
    """Start `services` concurrently, since models load slowly, and then report readiness."""
    ready_queue: asyncio.Queue[RunningService] = asyncio.Queue()

    async def host_service(factory: ServiceFactory) -> None:
        async with factory(runtime) as service:
            ready_queue.put_nowait(service)
            with READY.labels(service.name).track_inprogress():
                await asyncio.Event().wait()

    async with run_in_background(*map(host_service, services)) as service_tasks:
        started_services = [await ready_queue.get() for _ in services]
        apps = (service.app for service in started_services if service.app)
        endpoints.app = next(apps, PlainTextResponse("Not found", 404))
        shared_checks = build_infrastructure_checks(runtime.bus, runtime.store)
        health = HealthMonitor(
            {service.name: [*shared_checks, *service.health_checks] for service in started_services}
        )
        try:
            await health.probe_all()
            endpoints.get_readiness_blockers = health.get_failed_required_checks
            names = [service.name for service in started_services]
            async with (
                runtime.bus.subscribe(DiscoverReplicas.topic) as discovery_requests,
                run_in_background(
                    serve_discovery_requests(runtime.bus, discovery_requests, names, health),
                    health.run(),
                ),
            ):
                yield started_services
        finally:
            # In order, so that `web` can close its sessions while the others still answer.
            for task in service_tasks:
                task.cancel()
                await asyncio.wait([task])
