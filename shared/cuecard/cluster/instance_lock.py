"""Refuses a second `cuecard up` on one store, whose in-process bus could not reach the first."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cuecard.cluster.lease import LEASE_RENEWAL_SECONDS, LEASE_TTL_SECONDS, Lease
from cuecard.errors import CuecardError
from cuecard.store import Store

LEASE_NAME = "instance"


def lock_data_directory(data_directory: Path) -> BaseFileLock:
    """Lock the directory until the returned lock is released or the process ends."""
    try:
        data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        (lock := FileLock(data_directory / "cuecard.lock")).acquire(blocking=False)
    except Timeout:
        raise CuecardError(
            f"Another `cuecard up` is using the data directory {data_directory}. "
            "Stop it, or set CUECARD_DATA_DIR to another directory."
        ) from None
    except OSError as error:
        raise CuecardError(f"Cannot use CUECARD_DATA_DIR={data_directory}: {error}") from None
    return lock


@asynccontextmanager
async def lock_store(store: Store) -> AsyncIterator[None]:
    """Hold a lease on a store that other hosts can reach, waiting for a stale one to expire."""
    try:
        async with asyncio.timeout(LEASE_TTL_SECONDS + 2 * LEASE_RENEWAL_SECONDS):
            lease = await Lease.wait_and_acquire(store, LEASE_NAME)
    except TimeoutError:
        raise CuecardError(
            "Another `cuecard up` is using the Redis at CUECARD_REDIS_URL. "
            "Stop it, or give both the same CUECARD_NATS_URL."
        ) from None
    async with lease.hold():
        yield
