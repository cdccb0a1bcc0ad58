"""The `Store` protocol, which the Redis and SQLite stores implement."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from cuecard.store.watch import Watch

ABSENT = 0
"""The revision of a key that does not exist."""
MAX_CHARACTER = chr(sys.maxunicode)
"""Appended to a prefix, this sorts after every key with that prefix."""


class Entry(NamedTuple):
    """A stored value and its revision."""

    data: bytes
    revision: int
    """Higher than that of every earlier write to any key, even if the clock steps back."""


class Store(Protocol):
    """A key-value store with compare-and-set, an ordered index and watches.

    Any operation may raise `UnavailableError`.
    """

    async def get(self, key: str) -> Entry | None: ...

    async def get_many(self, keys: Sequence[str]) -> list[Entry | None]: ...

    async def put(
        self, key: str, data: bytes, *, expect: int | None = None, ttl: float | None = None
    ) -> int | None:
        """Return the new revision, or None if the key's revision is not `expect`.

        Writing the data that a key already holds succeeds, so a retry is safe.
        """

    async def allocate_revision(self) -> int:
        """Return a new revision without writing a key, to order events across processes."""

    async def delete(self, key: str, *, expect: int | None = None) -> None: ...

    async def list_keys(self, prefix: str, after: str = "", limit: int = sys.maxsize) -> list[str]:
        """Return the keys with `prefix` that sort after `after`, in order, from an index."""

    def watch(self, prefix: str) -> AbstractContextManager[Watch]:
        """Watch for changed data or a deletion in the keys with `prefix`, which names a kind.

        Expiry, and a write to a SQLite file by another process, are not reported.
        """

    async def check_health(self, *, is_thorough: bool = False) -> None:
        """Raise `UnavailableError` with the cause unless the store is intact and takes writes.

        With `is_thorough`, wait for any verification whose time grows with the data.
        """

    async def purge_deleted_data(self) -> None:
        """Remove deleted values from the store's write log on disk too."""
