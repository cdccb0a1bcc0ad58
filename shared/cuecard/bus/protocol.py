"""The `Bus` protocol, which the NATS and in-memory buses implement."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NoReturn, Protocol, Self

from cuecard.observability.metrics import ERRORS, QUEUE_DEPTH

MAX_PENDING_MESSAGES = 2048


@dataclass(frozen=True, slots=True)
class Delivery:
    """A message that a subscription received."""

    subject: str
    data: bytes
    reply_to: str = ""


@dataclass(frozen=True, slots=True)
class LogPosition:
    """The position of a message in a durable log, which orders messages without a clock."""

    log_id: str
    """Changes when the log is recreated, which resets `sequence`."""
    sequence: int

    def is_after(self, other: LogPosition | None) -> bool:
        """A position in another log counts as earlier, because that log no longer exists."""
        return other is None or other.log_id != self.log_id or other.sequence < self.sequence


@dataclass(frozen=True, slots=True)
class LoggedDelivery:
    """A message that was read from a durable log."""

    data: bytes
    position: LogPosition
    """Stays the same when the message is redelivered."""


type LogHandler = Callable[[LoggedDelivery], Awaitable[None]]


class Subscription:
    """A bounded FIFO queue of deliveries. When it is full, new ones are dropped and counted."""

    def __init__(self, limit: int) -> None:
        self._queue: asyncio.Queue[Delivery] = asyncio.Queue(limit)

    def enqueue(self, delivery: Delivery) -> None:
        try:
            self._queue.put_nowait(delivery)
            QUEUE_DEPTH.inc()
        except asyncio.QueueFull:
            ERRORS.labels("overflow").inc()

    def drain(self) -> Iterator[Delivery]:
        """Yield the queued deliveries without waiting for more."""
        while not self._queue.empty():
            QUEUE_DEPTH.dec()
            yield self._queue.get_nowait()

    def close(self) -> None:
        QUEUE_DEPTH.dec(self._queue.qsize())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        if not self._queue.empty():
            await asyncio.sleep(0)  # Yield, so that a backlog cannot starve other subscriptions.
        delivery = await self._queue.get()
        QUEUE_DEPTH.dec()
        return delivery


class Bus(Protocol):
    """A message bus with publish-subscribe, request-reply and durable logs."""

    @property
    def reconnect_count(self) -> int:
        """The number of reconnections. Messages may have been lost before each one."""

    async def check_health(self) -> None:
        """Raise `UnavailableError` with the cause unless the server responds."""

    async def publish(self, subject: str, data: bytes) -> None:
        """Publish at most once. While disconnected, drop the message: late audio is useless."""

    async def request(self, subject: str, data: bytes, timeout: float) -> bytes:
        """Return the response, or raise `UnavailableError` if none arrives within `timeout`."""

    def subscribe(
        self, subject: str, *, group: str = "", limit: int = MAX_PENDING_MESSAGES
    ) -> AbstractAsyncContextManager[Subscription]:
        """Subscribe to `subject`, whose last token may be `*`.

        The subscription is active on entry, and buffers up to `limit` messages. Each message goes
        to one member of a queue `group`.
        """

    async def create_log(self, subject: str) -> None:
        """From now on, retain each message published to `subject` until it is consumed."""

    async def get_log_position(self, subject: str) -> LogPosition:
        """Return the position of the last message that was published to the subject's log."""

    async def consume_log(self, subject: str, handle: LogHandler) -> NoReturn:
        """Handle retained messages in order, one at a time across all consumers.

        A message is redelivered if `handle` raises `UnavailableError` or its process crashes.
        """
