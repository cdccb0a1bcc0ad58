"""Wakes tasks when a stored key changes, so that they need not poll at a short interval."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Watch:
    """Records whether a key with the watched prefix has changed."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()

    async def wait(self, timeout: float) -> None:
        """Return after a change since the previous call, or after `timeout` seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self.changed.wait()
        self.changed.clear()


class WatchRegistry:
    """The open watches of one store."""

    def __init__(self) -> None:
        self._watches_by_prefix: defaultdict[str, set[Watch]] = defaultdict(set)

    @contextmanager
    def open_watch(self, prefix: str) -> Iterator[Watch]:
        (watches := self._watches_by_prefix[prefix]).add(watch := Watch())
        try:
            yield watch
        finally:
            watches.remove(watch)
            if not watches:
                del self._watches_by_prefix[prefix]

    def notify(self, key: str) -> None:
        for length in range(len(key) + 1):
            for watch in self._watches_by_prefix.get(key[:length], ()):
                watch.changed.set()

    def notify_all(self) -> None:
        for prefix in self._watches_by_prefix:
            self.notify(prefix)
