"""The bus that `cuecard up` uses when no NATS URL is set."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NoReturn

from cuecard.bus.protocol import (
    MAX_PENDING_MESSAGES,
    Delivery,
    LoggedDelivery,
    LogHandler,
    LogPosition,
    Subscription,
)
from cuecard.errors import UnavailableError
from cuecard.ids import generate_id

REDELIVERY_DELAY_SECONDS = 0.5


class InMemoryBus:
    """A `Bus` whose subscriptions are queues within one process."""

    reconnect_count = 0

    def __init__(self) -> None:
        self._subscribers: dict[str, list[tuple[str, Subscription]]] = {}
        self._logs: dict[str, tuple[asyncio.Queue[LoggedDelivery], asyncio.Lock]] = {}
        self._log_id = generate_id("log")
        self._log_sequences: Counter[str] = Counter()

    async def check_health(self) -> None:
        """Do nothing, because there is no server that could fail."""

    async def publish(self, subject: str, data: bytes) -> None:
        if subject in self._logs:
            self._log_sequences[subject] += 1
            position = await self.get_log_position(subject)
            self._logs[subject][0].put_nowait(LoggedDelivery(data, position))
        self._deliver(Delivery(subject, data))

    async def request(self, subject: str, data: bytes, timeout: float) -> bytes:
        reply_to = generate_id("reply")
        async with self.subscribe(reply_to) as responses:
            if not self._deliver(Delivery(subject, data, reply_to)):
                raise UnavailableError(f"no subscriber on {subject}")
            try:
                async with asyncio.timeout(timeout):
                    return (await anext(responses)).data
            except TimeoutError:
                raise UnavailableError(f"no answer on {subject} in {timeout} s") from None

    @asynccontextmanager
    async def subscribe(
        self, subject: str, *, group: str = "", limit: int = MAX_PENDING_MESSAGES
    ) -> AsyncIterator[Subscription]:
        subscription = Subscription(limit)
        subscriber = (group or generate_id("group"), subscription)
        self._subscribers.setdefault(subject, []).append(subscriber)
        try:
            yield subscription
        finally:
            subscription.close()
            self._subscribers[subject].remove(subscriber)
            if not self._subscribers[subject]:
                del self._subscribers[subject]

    async def create_log(self, subject: str) -> None:
        self._logs.setdefault(subject, (asyncio.Queue(), asyncio.Lock()))

    async def get_log_position(self, subject: str) -> LogPosition:
        return LogPosition(self._log_id, self._log_sequences[subject])

    async def consume_log(self, subject: str, handle: LogHandler) -> NoReturn:
        queue, consumer_lock = self._logs[subject]
        while True:
            async with consumer_lock:
                delivery = await queue.get()
                while True:
                    try:
                        await handle(delivery)
                        break
                    except UnavailableError:
                        await asyncio.sleep(REDELIVERY_DELAY_SECONDS)

    def _deliver(self, delivery: Delivery) -> bool:
        groups: defaultdict[str, list[Subscription]] = defaultdict(list)
        for pattern in (delivery.subject, delivery.subject.rpartition(".")[0] + ".*"):
            for group, subscription in self._subscribers.get(pattern, ()):
                groups[group].append(subscription)
        for members in groups.values():
            random.choice(members).enqueue(delivery)
        return bool(groups)
