"""Runs the phases of the soak test. Each snapshot is taken with all sessions closed.

The "warm" snapshot is taken after the first fifth of the turns.
"""

import asyncio
import os
import random
from argparse import Namespace
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

import httpx2
import numpy as np

from cuecard.concurrency.tasks import run_in_background
from loadtests.reports import Plot
from loadtests.soak import assertions, resource_usage
from loadtests.soak.isolation import measure_isolation
from loadtests.soak.workload import Workload
from testkit.clients.conversation_client import load_short_clips
from testkit.harness.cluster import Cluster

WARMUP_RATIO = 0.2
SAMPLE_INTERVAL_SECONDS = 2
FAKE_SPEECH_SPEED = 2


class SoakRunner:
    """Runs the workload and the abusive clients, and collects results and violations."""

    def __init__(self, cluster: Cluster, http: httpx2.AsyncClient, options: Namespace) -> None:
        self._cluster, self._http, self._options = cluster, http, options
        self.measurements: dict[str, object] = {}
        self.plots: list[Plot] = []
        self.violations: list[str] = []

    async def run_workload(self, token: str, data_directory: Path) -> None:
        cluster, options = self._cluster, self._options
        speed, timeout_seconds = (1, 60) if options.real else (FAKE_SPEECH_SPEED, 20)
        rng, clips = random.Random(options.seed), load_short_clips(data_directory)
        workload = Workload(cluster.url, token, self._http, clips, speed, timeout_seconds, rng)
        memory_series: defaultdict[str, dict[int, float]] = defaultdict(dict)

        async def sample_memory() -> NoReturn:
            while True:
                for service, megabytes in resource_usage.measure_memory_megabytes(cluster).items():
                    memory_series[service][workload.turn_count] = megabytes
                await asyncio.sleep(SAMPLE_INTERVAL_SECONDS)

        await self._http.delete("/users/nobody")  # The first deletion creates a permanent key.
        cold = await self._take_idle_snapshot()
        startup_problems = resource_usage.find_log_problems(cluster)
        async with run_in_background(sample_memory()):
            await workload.run(options.clients, round(options.turns * WARMUP_RATIO))
            warm = await self._take_idle_snapshot()
            await workload.run(options.clients, options.turns)
        retained_keys = (await self._take_idle_snapshot()).keys
        for user in workload.users:  # User records outlive sessions by design.
            (await self._http.delete(f"/users/{user}")).raise_for_status()
        end = await self._take_idle_snapshot()
        log_problems = [
            line
            for line in resource_usage.find_log_problems(cluster)
            if line not in startup_problems
        ]
        self.violations += [
            *workload.violations,
            *log_problems,
            *assertions.find_workload_violations(cold, warm, end),
        ]
        self.violations += [] if options.quick else assertions.find_memory_violations(warm, end)
        self.measurements |= {
            "turns": workload.turn_count,
            "actions": workload.counts,
            "typed_turn_seconds": {
                f"p{percentile}": round(
                    float(np.percentile(workload.latencies_seconds or [0], percentile)), 2
                )
                for percentile in (50, 95, 100)
            },
            "growth_percent": {
                service: round(100 * ratio, 2)
                for service, ratio in assertions.compute_memory_growth(warm, end).items()
            },
            "snapshots": {"cold": asdict(cold), "warm": asdict(warm), "end": asdict(end)},
            "keys_before_deleting_users": retained_keys,
            "warnings_at_start": startup_problems,
            "load": round(os.getloadavg()[1], 1),
        }
        memory_percentages = {
            service: {
                turn: 100 * megabytes / warm.megabytes[service]
                for turn, megabytes in series.items()
            }
            for service, series in memory_series.items()
        }
        max_percent = 100 * (1 + assertions.MAX_MEMORY_GROWTH_RATIO)
        self.plots.append(
            Plot("memory", "Turns", "Memory, % of warm", memory_percentages, max_percent, 120)
        )

    async def run_abusive_clients(self, output_directory: Path) -> None:
        options, before = self._options, await self._take_idle_snapshot()
        summaries = await measure_isolation(
            self._cluster, self._http, output_directory, options.abuse_seconds
        )
        after = await self._take_idle_snapshot()
        self.violations += assertions.find_isolation_violations(
            summaries, is_timed=not options.quick
        )
        self.violations += assertions.find_leaks(before, after)
        self.violations += [
            line for line in resource_usage.find_log_problems(self._cluster) if "Traceback" in line
        ]
        self.violations += [] if options.quick else assertions.find_memory_violations(before, after)
        self.measurements |= {
            "isolation": {abuse_kind: asdict(summary) for abuse_kind, summary in summaries.items()},
            "megabytes_around_abuse": {"before": before.megabytes, "after": after.megabytes},
            "load_with_abuse": round(os.getloadavg()[0], 1),
        }
        series = {
            "median": {abuse_kind: summary.median_ms for abuse_kind, summary in summaries.items()},
            "p95": {abuse_kind: summary.p95_ms for abuse_kind, summary in summaries.items()},
        }
        self.plots.append(
            Plot("isolation", "Abusive client", "Typed turn to first audio, ms", series)
        )

    async def _take_idle_snapshot(self) -> resource_usage.ResourceSnapshot:
        return await asyncio.to_thread(resource_usage.take_idle_snapshot, self._cluster)
