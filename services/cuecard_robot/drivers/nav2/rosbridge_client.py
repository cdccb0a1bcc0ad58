"""A client for the rosbridge protocol, which sends one JSON object per WebSocket message."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

from pydantic import BaseModel, ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import UnavailableError
from cuecard.urls import strip_credentials

CONNECT_TIMEOUT_SECONDS = 5
PING_INTERVAL_SECONDS = 3
CLOSE_TIMEOUT_SECONDS = 0.5


class RosbridgeMessage(BaseModel):
    """A message from rosbridge: a publication, a response, feedback or a result."""

    op: str
    id: str = ""
    topic: str = ""
    msg: Any = None
    values: Any = None
    status: int = 0
    result: bool = False
    """Whether rosbridge ran the operation. A goal's outcome is in `status`."""


type MessageCallback = Callable[[RosbridgeMessage], None]


def build_disconnected_error(url: str) -> UnavailableError:
    return UnavailableError(f"rosbridge at {strip_credentials(url)} is not connected")


class RosbridgeConnection:
    """Dispatches the messages of one WebSocket to callbacks, by topic or request ID."""

    def __init__(self, url: str, socket: ClientConnection) -> None:
        self._url, self._socket = url, socket
        self._callbacks: dict[str, MessageCallback] = {}
        self._request_ids = map(str, count())
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str) -> AsyncIterator[RosbridgeConnection]:
        try:
            socket = await connect(
                url,
                proxy=None,
                open_timeout=CONNECT_TIMEOUT_SECONDS,
                ping_interval=PING_INTERVAL_SECONDS,
                ping_timeout=PING_INTERVAL_SECONDS,
                close_timeout=CLOSE_TIMEOUT_SECONDS,
            )
        except OSError, ValueError, WebSocketException:
            # The cause may contain the URL's credentials.
            raise build_disconnected_error(url) from None
        connection = cls(url, socket)
        async with socket, run_in_background(connection._read_messages()):
            yield connection

    def mark_closed(self) -> None:
        if not self.closed.done():
            self.closed.set_result(None)

    async def send(self, op: str, **fields: Any) -> None:
        try:
            await self._socket.send(json.dumps({"op": op, **fields}))
        except ConnectionClosed:
            raise build_disconnected_error(self._url) from None

    async def wait_for_any(
        self, *futures: asyncio.Future[Any], timeout: float | None = None
    ) -> bool:
        """Return whether any of `futures` completed within `timeout`."""
        awaited_futures = [*futures, self.closed]
        await asyncio.wait(awaited_futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        has_completed = any(future.done() for future in futures)
        if self.closed.done() and not has_completed:
            raise build_disconnected_error(self._url)
        return has_completed

    async def subscribe(
        self, topic: str, ros_type: str, callback: MessageCallback, throttle_ms: int = 0
    ) -> None:
        self._callbacks[topic] = callback
        await self.send(
            "subscribe", id=topic, topic=topic, type=ros_type, throttle_rate=throttle_ms
        )

    async def call_service(
        self, service: str, ros_type: str, timeout: float
    ) -> RosbridgeMessage | None:
        """Call `service` without arguments. Return None if it fails or times out."""
        response: asyncio.Future[RosbridgeMessage] = asyncio.get_running_loop().create_future()

        def on_message(message: RosbridgeMessage) -> None:
            if message.op == "service_response" and not response.done():
                response.set_result(message)

        self._callbacks[request_id := next(self._request_ids)] = on_message
        try:
            await self.send("call_service", id=request_id, service=service, type=ros_type, args={})
            has_response = await self.wait_for_any(response, timeout=timeout)
        finally:
            self._callbacks.pop(request_id, None)
        return response.result() if has_response and response.result().result else None

    async def send_goal(
        self, action: str, ros_type: str, goal: Any, callback: MessageCallback
    ) -> None:
        """Send a goal. `callback` gets its feedback and result, even if the caller is canceled."""
        self._callbacks[request_id := next(self._request_ids)] = callback
        await self.send(
            "send_action_goal",
            id=request_id,
            action=action,
            action_type=ros_type,
            args=goal,
            feedback=True,
        )

    async def _read_messages(self) -> None:
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    with suppress(ValidationError):
                        self._dispatch_message(RosbridgeMessage.model_validate_json(text))
        finally:
            self.mark_closed()

    def _dispatch_message(self, message: RosbridgeMessage) -> None:
        key = message.topic if message.op == "publish" else message.id
        if callback := self._callbacks.get(key):
            if message.op == "action_result":
                del self._callbacks[key]
            callback(message)
