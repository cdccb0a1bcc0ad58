"""Detects a corrupt SQLite file, including pages that no query has read yet."""

import asyncio
import sqlite3
import time
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

from cuecard.concurrency.tasks import start_in_daemon_thread

MIN_SCAN_INTERVAL_SECONDS = 5.0
MAX_SCAN_TIME_FRACTION = 0.005


class IntegrityScanner:
    """Runs `PRAGMA quick_check` on a connection of its own, less often as the file grows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._scan: Future[None] | None = None
        self._next_scan_at = 0.0
        self._problem: str | None = None

    async def find_problem(self, timeout: float | None) -> str | None:
        """Start a scan if one is due, wait up to `timeout` for it, and return the latest result."""
        if self._scan is None or (self._scan.done() and time.monotonic() >= self._next_scan_at):
            self._scan = start_in_daemon_thread(self._scan_file)
        await asyncio.wait([asyncio.wrap_future(self._scan)], timeout=timeout)
        return self._problem

    def _scan_file(self) -> None:
        started_at = time.thread_time()
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as database:
                (result,) = database.execute("PRAGMA quick_check(1)").fetchone()
            self._problem = None if result == "ok" else f"it is corrupt: {' '.join(result.split())}"
        except sqlite3.Error as error:
            self._problem = str(error)
        interval = (time.thread_time() - started_at) / MAX_SCAN_TIME_FRACTION
        self._next_scan_at = time.monotonic() + max(MIN_SCAN_INTERVAL_SECONDS, interval)
