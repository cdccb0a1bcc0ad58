"""Abusive clients, which run in a separate process so as not to delay the measured client."""

import asyncio
import base64
import json
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import cycle
from urllib.parse import urlsplit

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from cuecard.concurrency.tasks import run_in_background

CONNECTION_LOOP_COUNT = 20


def _encode_event(event_type: str, **fields: object) -> str:
    return json.dumps({"type": event_type, **fields})


def _build_text_events() -> list[str]:
    content = [{"type": "input_text", "text": "Tell me more. " * 20}]
    item = {"type": "message", "role": "user", "content": content}
    return [_encode_event("conversation.item.create", item=item), _encode_event("response.create")]


def _build_noise_events() -> list[str]:
    pcm = np.random.default_rng(0).integers(-3000, 3000, 24_000, np.int16).tobytes()
    return [_encode_event("input_audio_buffer.append", audio=base64.b64encode(pcm).decode())]


FLOOD_EVENT_BUILDERS: dict[str, Callable[[], list[str]]] = {
    "audio": _build_noise_events,
    "text": _build_text_events,
    "junk": lambda: [
        "{",
        "[]",
        _encode_event("nonsense"),
        _encode_event("session.update", session=7),
    ],
    "oversize": lambda: ["x" * 15 * 2**20],
}
ABUSE_KINDS = ("slow_reader", *FLOOD_EVENT_BUILDERS, "connections")


def _open_connection(url: str, token: str, raw_socket: socket.socket | None = None) -> connect:
    websocket_url = f"{url.replace('http', 'ws', 1)}/v1/realtime?events=cuecard"
    headers = {"Authorization": f"Bearer {token}"}
    return connect(
        websocket_url,
        additional_headers=headers,
        compression=None,
        ping_interval=None,
        sock=raw_socket,
    )


async def _discard_messages(connection: ClientConnection) -> None:
    async for _ in connection:
        pass


async def _flood_server(url: str, token: str, events: Sequence[str]) -> None:
    async with (
        _open_connection(url, token) as connection,
        run_in_background(_discard_messages(connection)),
    ):
        for event in cycle(events):
            await connection.send(event)
            await asyncio.sleep(0)


async def _send_without_reading(url: str, token: str) -> None:
    """Keep requesting replies without reading from the socket."""
    raw_socket = socket.socket()
    raw_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    raw_socket.connect(("127.0.0.1", urlsplit(url).port))
    async with _open_connection(url, token, raw_socket) as connection:
        connection.transport.pause_reading()
        for event in cycle(_build_text_events()):
            await connection.send(event)
            await asyncio.sleep(0.15)


async def _reconnect_forever(url: str, token: str) -> None:
    while True:
        with suppress(OSError, WebSocketException):
            async with _open_connection(url, token) as connection:
                await connection.recv()


async def run_abusive_client(abuse_kind: str, url: str, token: str) -> None:
    print("started", flush=True)
    if abuse_kind == "connections":
        await asyncio.gather(
            *(_reconnect_forever(url, token) for _ in range(CONNECTION_LOOP_COUNT))
        )
    while True:  # Reconnect whenever the server closes the connection.
        with suppress(OSError, WebSocketException):
            await (
                _flood_server(url, token, FLOOD_EVENT_BUILDERS[abuse_kind]())
                if abuse_kind in FLOOD_EVENT_BUILDERS
                else _send_without_reading(url, token)
            )


if __name__ == "__main__":
    asyncio.run(run_abusive_client(*sys.argv[1:]))
