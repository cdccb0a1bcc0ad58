"""The store that `cuecard up` uses when no Redis URL is set."""

import asyncio
import shutil
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import Self

from cuecard.clock import SYSTEM_CLOCK, Clock
from cuecard.errors import UnavailableError
from cuecard.observability.metrics import ERRORS
from cuecard.store.protocol import ABSENT, MAX_CHARACTER, Entry
from cuecard.store.sqlite_integrity import IntegrityScanner
from cuecard.store.watch import Watch, WatchRegistry

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY, data BLOB NOT NULL, revision INTEGER NOT NULL, expires REAL
);
CREATE INDEX IF NOT EXISTS expiring ON entries (expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS last_revision (id INTEGER PRIMARY KEY, revision INTEGER NOT NULL);
"""
# The counter orders revisions. The clock only raises it, as it does in Redis.
NEXT_REVISION_QUERY = """
INSERT INTO last_revision VALUES (1, ?)
ON CONFLICT DO UPDATE SET revision = max(revision + 1, excluded.revision) RETURNING revision
"""
NOT_EXPIRED = "(expires IS NULL OR expires > ?)"
LIST_KEYS_QUERY = f"""
SELECT key FROM entries WHERE key >= ? AND key != ? AND key < ? AND {NOT_EXPIRED}
ORDER BY key LIMIT ?
"""
# The write-ahead log needs about half of this between checkpoints.
MIN_FREE_BYTES = 8 * 2**20
INTEGRITY_SCAN_TIMEOUT_SECONDS = 0.2


class SqliteStore:
    """A `Store` in one SQLite file, accessed from a single thread off the event loop."""

    _database: sqlite3.Connection

    def __init__(self, path: Path, executor: ThreadPoolExecutor, clock: Clock) -> None:
        self._clock = clock
        self._watches = WatchRegistry()
        self._loop = asyncio.get_running_loop()
        self._path = path
        self._executor = executor
        self._integrity = IntegrityScanner(path.absolute())

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, clock: Clock = SYSTEM_CLOCK) -> AsyncIterator[Self]:
        with ThreadPoolExecutor(1, "sqlite") as executor:
            store = cls(path, executor, clock)
            await store._run_in_executor(store._connect)
            try:
                yield store
            finally:
                await store._run_in_executor(store._database.close)

    async def get(self, key: str) -> Entry | None:
        return await self._run_in_executor(lambda: self._read_entry(key))

    async def get_many(self, keys: Sequence[str]) -> list[Entry | None]:
        return (
            await self._run_in_executor(lambda: list(map(self._read_entry, keys))) if keys else []
        )

    async def put(
        self, key: str, data: bytes, *, expect: int | None = None, ttl: float | None = None
    ) -> int | None:
        def write() -> int | None:
            with self._database as database:
                # As the first write, this also locks out other processes until the commit.
                database.execute("DELETE FROM entries WHERE expires <= ?", (self._clock.now(),))
                stored_data, revision = self._read_entry(key) or (None, ABSENT)
                if expect not in (None, revision) and stored_data != data:
                    return None
                revision = self._increment_revision(revision)
                expires_at = None if ttl is None else self._clock.now() + ttl
                database.execute(
                    "REPLACE INTO entries VALUES (?, ?, ?, ?)", (key, data, revision, expires_at)
                )
                if stored_data != data:
                    self._loop.call_soon_threadsafe(self._watches.notify, key)
                return revision

        return await self._run_in_executor(write)

    async def allocate_revision(self) -> int:
        def write() -> int:
            with self._database:
                return self._increment_revision(ABSENT)

        return await self._run_in_executor(write)

    async def delete(self, key: str, *, expect: int | None = None) -> None:
        def delete_row() -> bool:
            query = "DELETE FROM entries WHERE key = ? AND revision = coalesce(?, revision)"
            with self._database as database:
                return database.execute(query, (key, expect)).rowcount > 0

        if await self._run_in_executor(delete_row):
            self._watches.notify(key)

    async def list_keys(self, prefix: str, after: str = "", limit: int = sys.maxsize) -> list[str]:
        bounds = (max(prefix, after), after, prefix + MAX_CHARACTER, self._clock.now(), limit)
        return await self._run_in_executor(
            lambda: [key for (key,) in self._database.execute(LIST_KEYS_QUERY, bounds)]
        )

    def watch(self, prefix: str) -> AbstractContextManager[Watch]:
        return self._watches.open_watch(prefix)

    async def check_health(self, *, is_thorough: bool = False) -> None:
        timeout = None if is_thorough else INTEGRITY_SCAN_TIMEOUT_SECONDS
        free_bytes = (await self._run_in_executor(lambda: shutil.disk_usage(self._path))).free
        if free_bytes < MIN_FREE_BYTES:
            raise UnavailableError(
                f"Cannot use {self._path}: the disk is full ({free_bytes // 1024} KiB free)"
            )
        if problem := await self._integrity.find_problem(timeout):
            raise UnavailableError(f"Cannot use {self._path}: {problem}")
        await self.allocate_revision()

    async def purge_deleted_data(self) -> None:
        await self._run_in_executor(
            lambda: self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        )

    def _connect(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.touch(mode=0o600)
        self._database = sqlite3.connect(self._path)
        self._database.executescript(SCHEMA)

    def _increment_revision(self, previous_revision: int) -> int:
        min_revision = max(previous_revision + 1, int(self._clock.now() * 1_000_000))
        ((revision,),) = self._database.execute(NEXT_REVISION_QUERY, (min_revision,))
        return int(revision)

    def _read_entry(self, key: str) -> Entry | None:
        query = f"SELECT data, revision FROM entries WHERE key = ? AND {NOT_EXPIRED}"
        row = self._database.execute(query, (key, self._clock.now())).fetchone()
        return Entry(*row) if row else None

    async def _run_in_executor[T](self, function: Callable[[], T]) -> T:
        try:
            return await self._loop.run_in_executor(self._executor, function)
        except (sqlite3.Error, OSError) as error:
            ERRORS.labels("store").inc()
            raise UnavailableError(f"Cannot use {self._path}: {error}") from error
