"""Defines the faults and injects them."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import psutil

from cuecard.cluster.lease import LEASE_TTL_SECONDS
from loadtests.faults.switchover import replicate_redis
from testkit.harness.cluster import SERVICE_NAMES, Cluster, ReplicaProcess
from testkit.harness.servers import ServerProcess

OUTAGE_SECONDS = 1.5 * LEASE_TTL_SECONDS
FREEZE_SECONDS = 2.5 * LEASE_TTL_SECONDS
SERVER_NAMES = ("nats", "redis")
JETSTREAM_CONFIG = "jetstream { store_dir: jetstream }"
"""A reload disables JetStream unless the configuration file repeats the server's flags."""

type InjectFault = Callable[[], Awaitable[float]]
"""Injects a fault and returns the time from which a replacement is available."""


@dataclass(frozen=True)
class FaultSpec:
    """A kind of fault, and the service or server that it targets."""

    target: str
    kind: Literal["kill", "freeze", "switchover", "authorization"]

    @property
    def name(self) -> str:
        return f"{self.target}-{self.kind}"

    @asynccontextmanager
    async def prepare_fault(
        self, cluster: Cluster, target_replica: ReplicaProcess | None, directory: Path
    ) -> AsyncIterator[InjectFault]:
        """Set up what the fault needs, and yield the function that injects it."""
        if self.kind == "switchover":
            async with replicate_redis(cluster.redis, directory / "redis-replica") as switch_over:
                yield switch_over
        elif self.kind == "authorization":
            yield partial(_revoke_nats_access, cluster.nats)
        else:
            yield partial(self._kill_or_freeze, cluster, target_replica)

    async def _kill_or_freeze(
        self, cluster: Cluster, target_replica: ReplicaProcess | None
    ) -> float:
        if target_replica:
            target_replica.child.process.send_signal(
                signal.SIGKILL if self.kind == "kill" else signal.SIGSTOP
            )
            return time.monotonic()
        server = cluster.nats if self.target == "nats" else cluster.redis
        await asyncio.to_thread(server.kill)
        await asyncio.sleep(OUTAGE_SECONDS)
        restarted_at = time.monotonic()  # Recovery time includes the server's startup.
        await asyncio.to_thread(server.start)
        return restarted_at


FAULT_SPECS = (
    *(
        spec
        for service in SERVICE_NAMES
        for spec in (FaultSpec(service, "kill"), FaultSpec(service, "freeze"))
    ),
    *(FaultSpec(server, "kill") for server in SERVER_NAMES),
    FaultSpec("nats", "authorization"),
    FaultSpec("redis", "switchover"),
)


async def _revoke_nats_access(server: ServerProcess) -> float:
    """Make NATS disconnect all clients and reject their reconnections for `OUTAGE_SECONDS`."""
    server.reload_config(f"{JETSTREAM_CONFIG}\nauthorization {{ user: other, password: other }}")
    await asyncio.sleep(OUTAGE_SECONDS)
    server.reload_config(JETSTREAM_CONFIG)
    if "authentication error" not in (server.directory / "nats-server.log").read_text():
        raise RuntimeError("nats-server.log shows no authentication error")
    return time.monotonic()


async def wait_until_warm(standby: ReplicaProcess) -> None:
    """Wait until a `vision` replica is idle: it reports ready before its models are loaded."""
    process, idle_sample_count = psutil.Process(standby.child.process.pid), 0
    while standby.service == "vision" and idle_sample_count < 10:
        await asyncio.sleep(0.1)
        is_idle = all(child.status() == psutil.STATUS_SLEEPING for child in process.children())
        idle_sample_count = idle_sample_count + 1 if is_idle else 0


async def resume_frozen_replica(target_replica: ReplicaProcess, frozen_at: float) -> None:
    await asyncio.sleep(frozen_at + FREEZE_SECONDS - time.monotonic())
    target_replica.child.process.send_signal(signal.SIGCONT)


async def stop_replica(replica: ReplicaProcess) -> int:
    replica.child.process.terminate()
    replica.child.process.send_signal(signal.SIGCONT)
    return await asyncio.to_thread(replica.child.process.wait)
