"""A fenced lease: one owner at a time, and each new owner has a higher epoch."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn, Self

from cuecard.concurrency.tasks import Job, run_in_background, run_until_first_completes
from cuecard.errors import UnavailableError
from cuecard.ids import generate_id
from cuecard.store import ABSENT, Record, Store

LEASE_TTL_SECONDS = 2.0
RENEWALS_PER_TTL = 4
LEASE_RENEWAL_SECONDS = LEASE_TTL_SECONDS / RENEWALS_PER_TTL


class LeaseRecord(Record):
    """The stored value of a lease, with a random token that identifies its owner."""

    kind = "lease"

    token: str


@dataclass(eq=False)
class Lease:
    """An acquired lease. A paused owner can outlive it, so recipients must compare `epoch`."""

    store: Store
    key: str
    value: bytes
    """Unique to this acquisition."""
    epoch: int
    ttl: float

    @classmethod
    async def acquire(cls, store: Store, name: str) -> Self | None:
        record = LeaseRecord(token=generate_id("h"))
        return await cls.acquire_record(store, name, record, LEASE_TTL_SECONDS)

    @classmethod
    async def acquire_record(
        cls, store: Store, name: str, record: Record, ttl: float, expect: int = ABSENT
    ) -> Self | None:
        """Acquire a lease that is free, or take over the one whose revision is `expect`."""
        key, value = record.build_key(name), record.encode()
        epoch = await store.put(key, value, expect=expect, ttl=ttl)
        return None if epoch is None else cls(store, key, value, epoch, ttl)

    @classmethod
    async def wait_and_acquire(cls, store: Store, name: str) -> Self:
        with store.watch(LeaseRecord.build_key(name)) as watch:
            while not (lease := await cls.acquire(store, name)):
                await watch.wait(LEASE_RENEWAL_SECONDS)
        return lease

    @staticmethod
    async def is_held(store: Store, name: str) -> bool:
        return await store.get(LeaseRecord.build_key(name)) is not None

    async def run_and_release(self, job: Job) -> None:
        """Run `job`, cancel it if the lease is lost, and release the lease in either case."""
        try:
            await run_until_first_completes(job, self.renew_until_lost())
        finally:
            await self.release()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """Renew the lease during the block. If it is lost, acquire it again once it is free."""

        async def renew_forever() -> NoReturn:
            while True:
                await asyncio.sleep(self.ttl / RENEWALS_PER_TTL)
                with suppress(UnavailableError):
                    await self.store.put(self.key, self.value, expect=ABSENT, ttl=self.ttl)

        try:
            async with run_in_background(renew_forever()):
                yield
        finally:
            await self.release()

    async def renew(self) -> bool:
        """Extend the lease, or return False if it has expired or been taken over."""
        # The epoch is stale after one renewal, but a write of the same value still succeeds.
        return bool(await self.store.put(self.key, self.value, expect=self.epoch, ttl=self.ttl))

    async def renew_until_lost(self) -> None:
        clock = asyncio.get_running_loop().time
        # The deadline also cancels a blocked renewal, since another owner could then take over.
        with suppress(TimeoutError):
            async with asyncio.timeout(self.ttl) as deadline:
                while True:
                    await asyncio.sleep(self.ttl / RENEWALS_PER_TTL)
                    with suppress(UnavailableError):
                        sent_at = clock()
                        if not await self.renew() or deadline.expired():
                            return
                        deadline.reschedule(sent_at + self.ttl)

    async def release(self) -> None:
        with suppress(UnavailableError):  # The lease then expires by its TTL.
            entry = await self.store.get(self.key)
            if entry and entry.data == self.value:
                await self.store.delete(self.key, expect=entry.revision)


@asynccontextmanager
async def lock_mutex(store: Store, name: str) -> AsyncIterator[None]:
    """Exclude other tasks and processes from the blocks that lock `name`."""
    async with (await Lease.wait_and_acquire(store, name)).hold():
        yield
