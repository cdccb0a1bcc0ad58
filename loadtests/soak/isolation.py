"""Measures a well-behaved client's latency, alone and alongside each kind of abusive client."""

import asyncio
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import httpx2
import numpy as np

from loadtests.soak import resource_usage
from loadtests.soak.abusive_clients import ABUSE_KINDS
from testkit.clients.conversation_client import open_conversation_client
from testkit.harness.cluster import Cluster
from testkit.harness.processes import run_child_process

# With a shorter interval, the well-behaved client would itself be throttled.
TURN_INTERVAL_SECONDS = 0.3


@dataclass(frozen=True)
class LatencySummary:
    """Statistics of the time from a text turn to its first audio."""

    turns: int
    failure_count: int
    median_ms: float
    p95_ms: float
    peak_megabytes: float
    """The peak memory of all services combined."""


async def measure_isolation(
    cluster: Cluster, http: httpx2.AsyncClient, output_directory: Path, duration_seconds: float
) -> dict[str, LatencySummary]:
    async def create_token() -> str:
        return str((await http.post("/tokens", json={})).raise_for_status().json()["token"])

    client_token = await create_token()
    summaries = {"alone": await _measure_turns(cluster, client_token, duration_seconds)}
    for abuse_kind in ABUSE_KINDS:
        command = [sys.executable, "-m", "loadtests.soak.abusive_clients", abuse_kind, cluster.url]
        with run_child_process(
            [*command, await create_token()], output_directory / f"{abuse_kind}.txt", cluster.env
        ) as process:
            await asyncio.to_thread(process.wait_until, lambda: bool(process.log_path.read_text()))
            summaries[abuse_kind] = await _measure_turns(cluster, client_token, duration_seconds)
            if process.process.poll() is not None:
                raise RuntimeError(
                    f"The {abuse_kind} client exited: {process.log_path.read_text()}"
                )
    return summaries | {
        "alone again": await _measure_turns(cluster, client_token, duration_seconds)
    }


async def _measure_turns(cluster: Cluster, token: str, duration_seconds: float) -> LatencySummary:
    latencies, memory_samples = list[float](), list[float]()
    async with open_conversation_client(cluster.url, token=token) as client:
        deadline = time.monotonic() + duration_seconds
        while time.monotonic() < deadline:
            exchange = await client.start_text_turn("How are you?")
            latencies.append((exchange.first_audio_at or np.inf) - exchange.started_at)
            memory_samples.append(sum(resource_usage.measure_memory_megabytes(cluster).values()))
            await asyncio.sleep(TURN_INTERVAL_SECONDS)
    median, p95 = np.percentile(latencies, (50, 95), method="higher") * 1000
    failure_count = latencies.count(np.inf) + len(client.errors)
    return LatencySummary(
        len(latencies),
        failure_count,
        round(median, 1),
        round(p95, 1),
        round(max(memory_samples), 1),
    )
