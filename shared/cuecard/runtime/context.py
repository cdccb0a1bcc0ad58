"""The dependencies that a service receives, and the interface that it implements."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from starlette.types import ASGIApp

from cuecard.bus import Bus
from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.nats import NatsBus
from cuecard.clock import SYSTEM_CLOCK, Clock
from cuecard.observability.health import HealthCheck
from cuecard.settings import Settings
from cuecard.store import Store
from cuecard.store.redis import RedisStore
from cuecard.store.sqlite import SqliteStore


@dataclass(frozen=True)
class Runtime:
    """The settings, bus, store and clock that the services in a process share."""

    settings: Settings
    bus: Bus
    store: Store
    clock: Clock = SYSTEM_CLOCK


@dataclass(frozen=True)
class RunningService:
    """A started service, with its hooks for draining, HTTP and health checks."""

    name: str
    drain: Callable[[], Awaitable[None]] | None = None
    """Stops accepting sessions, and returns when the current ones have ended or moved."""
    app: ASGIApp | None = None
    """Handles the HTTP requests that are not for health or metrics."""
    health_checks: Sequence[HealthCheck] = ()
    """The checks in addition to those of the bus and the store."""


type ServiceFactory = Callable[[Runtime], AbstractAsyncContextManager[RunningService]]
"""Returns a context manager: the service is ready on entry and stopped on exit."""


@asynccontextmanager
async def open_runtime(settings: Settings, clock: Clock = SYSTEM_CLOCK) -> AsyncIterator[Runtime]:
    async with AsyncExitStack() as stack:
        bus: Bus = InMemoryBus()
        if settings.nats_url:
            url = settings.nats_url.get_secret_value()
            bus = await stack.enter_async_context(NatsBus.open(url, settings.ca_file))
        store = await stack.enter_async_context(open_store(settings, clock))
        yield Runtime(settings, bus, store, clock)


def open_store(
    settings: Settings, clock: Clock = SYSTEM_CLOCK
) -> AbstractAsyncContextManager[Store]:
    if settings.redis_url:
        return RedisStore.open(settings.redis_url.get_secret_value(), settings.ca_file)
    return SqliteStore.open(settings.data_dir.expanduser() / "cuecard.db", clock)
