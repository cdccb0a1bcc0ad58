"""A loopback load balancer that forwards each connection to the first replica to report ready."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from cuecard.concurrency.tasks import open_task_spawner, run_until_first_completes

READINESS_TIMEOUT_SECONDS = 1
READINESS_REQUEST = b"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


@asynccontextmanager
async def run_load_balancer(get_urls: Callable[[], Sequence[str]]) -> AsyncIterator[str]:
    async def forward_connection(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with closing(writer), suppress(OSError):
            upstream_reader, upstream_writer = await asyncio.open_connection(
                "127.0.0.1", await _find_ready_port(get_urls())
            )
            with closing(upstream_writer):
                await run_until_first_completes(
                    _copy_stream(reader, upstream_writer), _copy_stream(upstream_reader, writer)
                )

    def accept_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        spawn(forward_connection(reader, writer))

    async with (
        open_task_spawner() as spawn,
        await asyncio.start_server(accept_connection, "127.0.0.1", 0) as server,
    ):
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def _find_ready_port(urls: Sequence[str]) -> int:
    ready_ports: asyncio.Queue[int] = asyncio.Queue()

    async def probe_readiness(port: int) -> None:
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                writer.write(READINESS_REQUEST)
                if b" 200 " in await reader.readline():
                    ready_ports.put_nowait(port)

    async with asyncio.timeout(READINESS_TIMEOUT_SECONDS), open_task_spawner() as spawn:
        for url in urls:
            spawn(probe_readiness(urlsplit(url).port or 80))
        port = await ready_ports.get()
    return port  # noqa: RET504 - the other probes are canceled only if the block exits normally


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
