"""Measures a deployment's resource usage: memory, tasks, subscriptions and Redis keys."""

import json
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from urllib.request import urlopen

import psutil
from redis import Redis

from cuecard.cluster.lease import LEASE_TTL_SECONDS
from testkit.harness.cluster import Cluster, ReplicaProcess

IDLE_TIMEOUT_SECONDS = 60  # A flooding client's exit is detected only by a ping timeout.
SAMPLE_COUNT = 5
SAMPLE_INTERVAL_SECONDS = 0.15
LOG_PROBLEM_PATTERN = re.compile(r"\[(warning|error|critical) *\]|Traceback|Warning:")


@dataclass(frozen=True)
class ResourceSnapshot:
    """The resource usage and counters of an idle deployment. Memory and tasks are per service."""

    megabytes: dict[str, float]
    tasks: dict[str, float]
    subscriptions: int
    keys: dict[str, int]
    errors: float
    turns: float


def measure_memory_megabytes(cluster: Cluster) -> dict[str, float]:
    return {replica.service: _measure_rss_megabytes(replica) for replica in cluster.replicas}


def sum_metric(cluster: Cluster, metric: str) -> float:
    return sum(replica.read_metric(metric) for replica in cluster.replicas)


def take_idle_snapshot(cluster: Cluster) -> ResourceSnapshot:
    """Wait until no session is open, then measure resource usage.

    Each count is the minimum of `SAMPLE_COUNT` samples, because timers create transient tasks.
    """
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    while sum_metric(cluster, "cuecard_sessions") and time.monotonic() < deadline:
        time.sleep(SAMPLE_INTERVAL_SECONDS)
    time.sleep(LEASE_TTL_SECONDS)  # Let the heartbeat keys expire.
    task_samples, subscription_samples = [], []
    for _ in range(SAMPLE_COUNT):
        time.sleep(SAMPLE_INTERVAL_SECONDS)
        task_samples.append(
            {replica.service: replica.read_metric("cuecard_tasks") for replica in cluster.replicas}
        )
        subscription_samples.append(_count_subscriptions(cluster))
    with Redis.from_url(cluster.redis_url) as redis:
        key_counts = Counter(key.decode().split(":")[1] for key in redis.scan_iter("cuecard:*"))
    return ResourceSnapshot(
        measure_memory_megabytes(cluster),
        {service: min(sample[service] for sample in task_samples) for service in task_samples[0]},
        min(subscription_samples),
        dict(key_counts),
        sum_metric(cluster, "cuecard_errors_total"),
        sum_metric(cluster, "cuecard_turns_total"),
    )


def find_log_problems(cluster: Cluster) -> list[str]:
    logs = (replica.child.log_path.read_text() for replica in cluster.replicas)
    return [line for log in logs for line in log.splitlines() if LOG_PROBLEM_PATTERN.search(line)]


def _measure_rss_megabytes(replica: ReplicaProcess) -> float:
    """Return the RSS of `replica` and its child processes, such as the LLM server."""
    process, rss_bytes = psutil.Process(replica.child.process.pid), 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            rss_bytes += member.memory_info().rss
    return round(rss_bytes / 1e6, 1)


def _count_subscriptions(cluster: Cluster) -> int:
    with urlopen(f"http://127.0.0.1:{cluster.nats.ports[1]}/connz", timeout=10) as response:
        return sum(connection["subscriptions"] for connection in json.load(response)["connections"])
