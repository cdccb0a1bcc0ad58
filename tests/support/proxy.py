"""A TCP proxy that breaks the connections between a client and a local server."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from cuecard.concurrency.tasks import run_until_first_completes


class Proxy:
    """Forwards TCP connections to `server_url`, and injects network faults."""

    def __init__(self, server_url):
        self._server_address = urlsplit(server_url)
        self._writers = []
        self._is_connected = True
        self._dropped_directions = set()
        self.url = None

    def disconnect(self):
        """Abort every connection, and refuse new ones."""
        self._is_connected = False
        for writer in self._writers:
            writer.transport.abort()

    def drop_data(self, direction):
        """Silently discard the bytes that go `upstream` or `downstream`."""
        self._dropped_directions.add(direction)

    def reconnect(self):
        self._is_connected = True
        self._dropped_directions.clear()

    async def forward_connection(self, reader, writer):
        address = self._server_address
        server_reader, server_writer = await asyncio.open_connection(address.hostname, address.port)
        self._writers += [writer, server_writer]
        if self._is_connected:
            await run_until_first_completes(
                self._copy_data(reader, server_writer, "upstream"),
                self._copy_data(server_reader, writer, "downstream"),
            )
        writer.close()
        server_writer.close()

    async def _copy_data(self, reader, writer, direction):
        with suppress(OSError):
            while data := await reader.read(65536):
                if direction not in self._dropped_directions:
                    writer.write(data)


@asynccontextmanager
async def open_proxy(server_url):
    proxy = Proxy(server_url)
    async with await asyncio.start_server(proxy.forward_connection, "127.0.0.1") as server:
        proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield proxy
        finally:
            proxy.disconnect()
