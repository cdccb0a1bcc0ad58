"""A Redis switchover: the address moves to a promoted replica, and no connection is closed."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from redis.asyncio import Redis

from loadtests.faults.deployment import wait_until
from testkit.harness.processes import find_free_port
from testkit.harness.servers import ServerProcess, create_redis_server

HOST = "127.0.0.1"


@asynccontextmanager
async def replicate_redis(
    primary: ServerProcess, directory: Path
) -> AsyncIterator[Callable[[], Awaitable[float]]]:
    """Yield a function that switches over to a new replica, and switch back on exit."""
    await asyncio.to_thread(directory.mkdir)
    with create_redis_server(directory, syncs_each_write=True) as replica:
        ports = primary.ports[0], replica.ports[0]
        # Each client keeps its single connection when its server's port changes.
        async with (
            Redis(host=HOST, port=ports[0], single_connection_client=True) as original,
            Redis(host=HOST, port=ports[1], single_connection_client=True) as standby,
        ):
            for client in (original, standby):
                await client.config_set("repl-diskless-sync-delay", 0)
            await _start_replication(standby, ports[0])
            try:
                yield lambda: _switch_over(original, standby, *ports)
                if "errorstat_READONLY" not in await original.info("errorstats"):
                    raise RuntimeError("The old primary rejected no write with READONLY")
            finally:
                if (await original.info("replication"))["role"] != "master":
                    await _switch_over(standby, original, *ports)


async def _switch_over(
    primary: Redis, replica: Redis, client_port: int, replica_port: int
) -> float:
    """Swap the roles and then the ports, and return the time at which the swap started."""

    async def is_complete() -> bool:
        return bool((await primary.info("replication"))["master_failover_state"] == "no-failover")

    await _start_replication(replica, client_port)
    started_at = time.monotonic()
    # FAILOVER loses no writes. The old primary then rejects writes with READONLY.
    await primary.execute_command("FAILOVER")  # type: ignore[no-untyped-call]
    if not await wait_until(is_complete):
        raise RuntimeError("Redis did not complete FAILOVER")
    await primary.config_set("port", find_free_port())
    await replica.config_set("port", client_port)
    await primary.config_set("port", replica_port)
    await primary.replicaof(HOST, client_port)
    return started_at


async def _start_replication(replica: Redis, primary_port: int) -> None:
    async def is_in_sync() -> bool:
        return bool((await replica.info("replication"))["master_link_status"] == "up")

    await replica.replicaof(HOST, primary_port)
    if not await wait_until(is_in_sync):
        raise RuntimeError("The Redis replica did not synchronize")
