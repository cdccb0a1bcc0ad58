"""The store for deployments."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any, NoReturn, Self

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff
from redis.exceptions import MasterDownError, ReadOnlyError, RedisError, ResponseError

from cuecard.concurrency.tasks import TaskSpawner, open_task_spawner, preserve_cancellation
from cuecard.errors import CuecardError, UnavailableError
from cuecard.observability.metrics import ERRORS
from cuecard.store import redis_scripts as scripts
from cuecard.store.protocol import MAX_CHARACTER, Entry
from cuecard.store.redis_scripts import NAMESPACE
from cuecard.store.watch import Watch, WatchRegistry
from cuecard.urls import strip_credentials

SWITCHOVER_RETRY_DELAYS_SECONDS = (0, 0.1, 0.4)
RESUBSCRIBE_DELAY_SECONDS = 0.5
MAX_KEYS_PER_SCRIPT = 1000  # A script blocks the server while it runs.


class _SwitchoverRedis(Redis):
    """Reconnects when the server has become a replica, since the address now names another."""

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        execute: Callable[..., Awaitable[Any]] = super().execute_command
        pool: Any = self.connection_pool
        for delay in SWITCHOVER_RETRY_DELAYS_SECONDS:
            try:
                return await execute(*args, **options)
            except ReadOnlyError, MasterDownError:
                # The other connections lead to the replica too, and would read stale data.
                await pool.update_active_connections_for_reconnect()
                await pool.disconnect(inuse_connections=False)
                await asyncio.sleep(delay)
        return await execute(*args, **options)


class RedisStore:
    """A `Store` in which each key is a Redis hash of its data and its revision."""

    def __init__(self, client: Redis, address: str, spawn: TaskSpawner) -> None:
        self._client: Any = client
        self._address = address
        self._spawn = spawn
        self._watches = WatchRegistry()
        self._channels = {scripts.CHANNEL_PREFIX}
        self._listener = spawn(self._forward_changes())
        self._get_script = cache(client.register_script)

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, ca_file: Path | None = None) -> AsyncIterator[Self]:
        tls_options = (
            {"ssl_ca_certs": str(ca_file)} if ca_file and url.startswith("rediss:") else {}
        )
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                socket_timeout=2,
                socket_connect_timeout=2,
                retry=Retry(ExponentialBackoff(cap=0.5, base=0.05), retries=3),
                **tls_options,
            )
        except ValueError as error:
            raise CuecardError(f"Bad CUECARD_REDIS_URL: {error}") from None
        async with _SwitchoverRedis.from_pool(pool) as client, open_task_spawner() as spawn:
            store = cls(client, strip_credentials(url), spawn)
            if not await store._run_script(scripts.IS_INDEX_COMPLETE):
                await store._rebuild_index()
            yield store

    async def get(self, key: str) -> Entry | None:
        with self._translate_errors():
            data, revision = await self._client.hmget(NAMESPACE + key, "data", "revision")
        return None if revision is None else Entry(data, int(revision))

    async def get_many(self, keys: Sequence[str]) -> list[Entry | None]:
        rows = await self._run_script(scripts.GET_MANY, keys) if keys else []
        return [Entry(data, int(revision)) if revision else None for data, revision in rows]

    async def put(
        self, key: str, data: bytes, *, expect: int | None = None, ttl: float | None = None
    ) -> int | None:
        ttl_milliseconds = None if ttl is None else round(ttl * 1000)
        revision = await self._run_script(scripts.PUT, [key], data, expect, ttl_milliseconds)
        return int(revision) if revision else None

    async def allocate_revision(self) -> int:
        return int(await self._run_script(scripts.ALLOCATE_REVISION))

    async def delete(self, key: str, *, expect: int | None = None) -> None:
        await self._run_script(scripts.DELETE, [key], expect)

    async def list_keys(self, prefix: str, after: str = "", limit: int = sys.maxsize) -> list[str]:
        keys: list[str] = []
        end = f"({NAMESPACE}{prefix}{MAX_CHARACTER}"
        while count := min(limit - len(keys), MAX_KEYS_PER_SCRIPT):
            start = f"({NAMESPACE}{after}" if after >= prefix else f"[{NAMESPACE}{prefix}"
            batch = await self._run_script(scripts.LIST_KEYS, [], start, end, count)
            keys += [key.decode().removeprefix(NAMESPACE) for key in batch]
            if len(batch) < count:
                break
            after = keys[-1]
        return keys

    def watch(self, prefix: str) -> AbstractContextManager[Watch]:
        if (channel := scripts.CHANNEL_PREFIX + prefix.partition(":")[0]) not in self._channels:
            self._channels.add(channel)
            self._listener.cancel()
            self._listener = self._spawn(self._forward_changes())
        return self._watches.open_watch(prefix)

    async def check_health(self, *, is_thorough: bool = False) -> None:
        await self.allocate_revision()

    async def purge_deleted_data(self) -> None:
        # A managed Redis may refuse these, and one that is rewriting already will do so again.
        with self._translate_errors(), suppress(ResponseError):
            if (await self._client.info("persistence")).get("aof_enabled"):
                await self._client.bgrewriteaof()

    async def _forward_changes(self) -> NoReturn:
        while True:
            with suppress(RedisError), preserve_cancellation():
                async with self._client.pubsub() as subscription:
                    await subscription.subscribe(*self._channels)
                    async for message in subscription.listen():
                        if message["type"] == "message":
                            self._watches.notify(message["data"].decode())
                        else:  # Changes before this (re)subscription were not delivered.
                            self._watches.notify_all()
            await asyncio.sleep(RESUBSCRIBE_DELAY_SECONDS)

    async def _rebuild_index(self) -> None:
        """Index the keys that were written or deleted without the index, as in format 1."""
        with self._translate_errors():
            keys = {key async for key in self._client.scan_iter(f"{NAMESPACE}*", count=1000)}
            keys.update(await self._client.zrange(scripts.INDEX_KEY, 0, -1))
        keys.discard(scripts.COUNTER_KEY.encode())
        names = (key.decode().removeprefix(NAMESPACE) for key in keys)
        for batch in batched(names, MAX_KEYS_PER_SCRIPT, strict=False):
            await self._run_script(scripts.UPDATE_INDEX, batch)

    async def _run_script(
        self, source: str, keys: Sequence[str] = (), *arguments: bytes | str | int | None
    ) -> Any:
        with self._translate_errors():
            return await self._get_script(source)(
                [NAMESPACE + key for key in keys],
                ["" if argument is None else argument for argument in arguments],
            )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            ERRORS.labels("store").inc()
            raise UnavailableError(f"Cannot use Redis at {self._address}: {error}") from error
