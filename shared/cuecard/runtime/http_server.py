"""The HTTP server of every process: health, readiness, metrics and the service's own app."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cuecard.errors import CuecardError
from cuecard.observability.metrics import TASKS

DATE_HEADER_REFRESH_SECONDS = 5  # How stale the `Date` header may be.
MAX_WEBSOCKET_MESSAGE_BYTES = 16 * 2**20
TCP_USER_TIMEOUT_SECONDS = 60


class HealthEndpoints:
    """ASGI app that serves `/healthz`, `/readyz` and `/metrics`, and passes the rest to `app`."""

    def __init__(self) -> None:
        self.app: ASGIApp = PlainTextResponse("Cuecard is starting", 503, {"Retry-After": "2"})
        self.get_readiness_blockers: Callable[[], Sequence[str]] = lambda: ["starting"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        match scope["type"], scope["path"]:
            case "http", "/healthz":
                app = PlainTextResponse("ok")
            case "http", "/readyz":
                app = PlainTextResponse("ready")
                if blockers := self.get_readiness_blockers():
                    app = PlainTextResponse(f"not ready: {', '.join(blockers)}", 503)
            case "http", "/metrics" if not _is_proxied(scope):
                TASKS.set(len(asyncio.all_tasks()))
                app = Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
        await app(scope, receive, send)


def _is_proxied(scope: Scope) -> bool:
    """Detect a proxy. Scrapers connect directly, and an ingress would make the metrics public."""
    return any(name in (b"x-forwarded-for", b"forwarded") for name, _ in scope["headers"])


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CuecardError(
            f"Cannot listen on port {port} of {host}: {cause}. "
            "Choose another with --port or CUECARD_HOST."
        ) from None
    # asyncio does not set TCP_NODELAY on this socket, which could delay a small event by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Closing waits for a peer that may never read.
        listener.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, TCP_USER_TIMEOUT_SECONDS * 1000
        )
    return listener


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Replace Uvicorn's loop, whose 10 Hz polling dominates the CPU use of an idle service."""
        while not (await self.on_tick(0) or self.stopping.is_set()):
            with suppress(TimeoutError):
                async with asyncio.timeout(DATE_HEADER_REFRESH_SECONDS):
                    await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The runner handles signals, so that it can drain before this server stops.


@asynccontextmanager
async def serve_http(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    server = _Server(
        uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            ws_max_size=MAX_WEBSOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # Audio hardly compresses, and trying costs CPU.
            timeout_graceful_shutdown=2,
        )
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.stopping.set()
        await task
