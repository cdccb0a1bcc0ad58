"""Measures the CPU cost of an idle session and the maximum number of active sessions.

It compares Cuecard with Pipecat. Every client streams the same recordings. A turn's overhead is its
latency under load minus its latency as the only session on the same system.
"""

import argparse
import asyncio
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import uvloop

from loadtests.benchmarks.latency.systems import get_model_settings, run_llm, run_peer
from loadtests.reports import Plot, create_output_directory, write_report
from testkit.clients.load_generator import AudioScript, build_audio_script, run_clients
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory, load_clips
from testkit.fakes.models import REALISTIC_DELAYS
from testkit.harness.cluster import (
    CUECARD_COMMAND,
    DELAYED_FAKES_COMMAND,
    SERVICE_NAMES,
    run_cluster,
)
from testkit.harness.processes import (
    build_environment,
    find_free_port,
    is_url_ready,
    run_child_process,
)

MAX_OVERHEAD_MS = 50
NOISE_FILE = "echo/noise/doing_the_dishes.wav"
CORE_COUNT = os.cpu_count() or 1
DEFAULT_TURN_COUNT = 5
REPLY_SECONDS = 5.5


@dataclass(frozen=True)
class SystemUnderTest:
    """A running system under test, with the name of each of its processes by PID."""

    urls: list[str]
    """The URL for each session."""
    processes: dict[int, str]


type SystemFactory = Callable[[int], AbstractContextManager[SystemUnderTest]]


@contextmanager
def run_fake_llm(output_directory: Path) -> Iterator[dict[str, Any]]:
    url = f"http://127.0.0.1:{(port := find_free_port())}"
    env = build_environment({}) | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with run_child_process(
        [*DELAYED_FAKES_COMMAND, "llm", "--port", port], output_directory / "llm.log", env
    ) as llm:
        llm.wait_until(lambda: is_url_ready(f"{url}/models"))
        yield {"llm_url": url}


@contextmanager
def run_cuecard(
    output_directory: Path, shared_settings: dict[str, Any], *, real: bool
) -> Iterator[SystemFactory]:
    existing_children = set(psutil.Process().children())
    serve_command = (*CUECARD_COMMAND, "serve") if real else DELAYED_FAKES_COMMAND
    settings = shared_settings | {"max_sessions": 1000}
    with run_cluster(output_directory, settings, SERVICE_NAMES, serve_command) as cluster:
        names = {
            process.pid: process.name()
            for process in set(psutil.Process().children()) - existing_children
        }
        names |= {replica.child.process.pid: replica.service for replica in cluster.replicas}
        yield lambda session_count: nullcontext(
            SystemUnderTest([cluster.url] * session_count, names)
        )


def create_pipecat_factory(
    python: Path, output_directory: Path, shared_settings: dict[str, Any], *, real: bool
) -> SystemFactory:
    @contextmanager
    def start_pipecat(session_count: int) -> Iterator[SystemUnderTest]:
        """Start one process per core, and divide the pipelines evenly among them."""
        system = SystemUnderTest([], {})
        overrides = {} if real else {"fake_models": asdict(REALISTIC_DELAYS)}
        with ExitStack() as stack:
            for session_indexes in filter(len, np.array_split(range(session_count), CORE_COUNT)):
                child, urls = stack.enter_context(
                    run_peer(
                        "pipecat",
                        python,
                        output_directory,
                        shared_settings,
                        len(session_indexes),
                        **overrides,
                    )
                )
                system.urls.extend(urls)
                system.processes[child.process.pid] = "pipecat"
            yield system

    return start_pipecat


def measure_cpu_seconds(system: SystemUnderTest) -> dict[str, float]:
    cpu_seconds = dict.fromkeys(system.processes.values(), 0.0)
    for pid, name in system.processes.items():
        cpu_seconds[name] += sum(psutil.Process(pid).cpu_times()[:2])
    return cpu_seconds


async def apply_load(
    system: SystemUnderTest, script: AudioScript, ramp_up_seconds: float
) -> tuple[Any, dict[str, float]]:
    """Return each client's latencies, and each process's CPU % per session at full load."""
    clients_task = asyncio.ensure_future(run_clients(system.urls, script, ramp_up_seconds))
    clock = asyncio.get_running_loop().time
    await asyncio.sleep(ramp_up_seconds + 3)
    before, started_at = measure_cpu_seconds(system), clock()
    await asyncio.sleep(len(script.frames) / 50 - ramp_up_seconds - 3)
    session_seconds_per_percent = (clock() - started_at) * len(system.urls) / 100
    cpu_percent = {
        name: (cpu_time - before[name]) / session_seconds_per_percent
        for name, cpu_time in measure_cpu_seconds(system).items()
    }
    cpu_percent["all"] = sum(cpu_percent.values())
    return np.array(await clients_task), {
        name: round(percent, 2) for name, percent in cpu_percent.items()
    }


def measure_idle_cpu(
    start_system: SystemFactory, script: AudioScript, session_count: int
) -> dict[str, float]:
    with start_system(session_count) as system:
        return uvloop.run(apply_load(system, script, 1))[1]


def measure_active_sessions(
    start_system: SystemFactory,
    script: AudioScript,
    session_counts: list[int],
    max_overhead_ms: float,
) -> dict[int, Any]:
    """Measure each session count in turn, until the p95 overhead exceeds `max_overhead_ms`.

    The first and last turns are excluded, because not all clients are active during them.
    """
    results: dict[int, Any] = {}
    ramp_up_seconds = len(script.frames) / 50 / len(script.voice_end_offsets)
    for session_count in [1, *session_counts]:
        with start_system(session_count) as system:
            latencies, cpu_percent = uvloop.run(
                apply_load(system, script, ramp_up_seconds * (session_count > 1))
            )
        latencies = latencies[:, 1:-1] if latencies.shape[1] > 2 else latencies
        if not results:
            baseline = latencies[0]
        overheads = np.nan_to_num((latencies - baseline) * 1000, nan=math.inf, posinf=math.inf)
        median, p95 = np.percentile(overheads, [50, 95], method="higher").round(1).tolist()
        results[session_count] = {
            "overhead_median_ms": median,
            "overhead_p95_ms": p95,
            "median_seconds": round(float(np.percentile(latencies, 50, method="higher")), 3),
            "cpu_percent": cpu_percent,
        }
        print(session_count, results[session_count], file=sys.stderr, flush=True)
        if p95 > max_overhead_ms:
            break
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pipecat-python", type=Path, help="Pipecat's interpreter; omit to measure only Cuecard"
    )
    parser.add_argument(
        "--real", action="store_true", help="Use the default models instead of fakes"
    )
    parser.add_argument("--sessions", type=int, nargs="*", default=list(range(10, 201, 10)))
    parser.add_argument("--pipecat-sessions", type=int, nargs="*", default=list(range(4, 201, 2)))
    parser.add_argument("--idle-sessions", type=int, nargs="*", default=[1, 10])
    parser.add_argument("--turns", type=int, default=DEFAULT_TURN_COUNT)
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    clips = sorted(load_clips(data_directory), key=lambda clip: clip.voice_end_seconds)[
        : options.turns
    ]
    script = build_audio_script(
        clips, REPLY_SECONDS * (1 + options.real), data_directory / NOISE_FILE
    )
    idle_script = build_audio_script([], 25, data_directory / NOISE_FILE)
    output_directory = create_output_directory("capacity")
    max_overhead_ms = math.inf if options.real else MAX_OVERHEAD_MS

    def measure_system(start_system: SystemFactory, session_counts: list[int]) -> dict[str, Any]:
        idle_cpu_percent = {
            count: measure_idle_cpu(start_system, idle_script, count)
            for count in options.idle_sessions
        }
        print(idle_cpu_percent, file=sys.stderr, flush=True)
        results = (
            measure_active_sessions(start_system, script, session_counts, max_overhead_ms)
            if session_counts and clips
            else {}
        )
        passing_counts = [
            count
            for count, result in results.items()
            if result["overhead_p95_ms"] <= MAX_OVERHEAD_MS
        ]
        return {
            "max_sessions": max(passing_counts, default=0),
            "idle_cpu_percent": idle_cpu_percent,
            "active": results,
        }

    with (
        run_llm(output_directory, get_model_settings())
        if options.real
        else run_fake_llm(output_directory) as shared_settings
    ):
        with run_cuecard(output_directory, shared_settings, real=options.real) as start_system:
            report = {"Cuecard": measure_system(start_system, options.sessions)}
        if options.pipecat_python:
            start_system = create_pipecat_factory(
                options.pipecat_python, output_directory, shared_settings, real=options.real
            )
            report["Pipecat"] = measure_system(start_system, options.pipecat_sessions)
    curves = {
        name: {
            count: result["overhead_p95_ms"] for count, result in system_results["active"].items()
        }
        for name, system_results in report.items()
    }
    y_max = None if options.real else 3 * MAX_OVERHEAD_MS
    plot = Plot("capacity", "Active sessions", "p95 overhead (ms)", curves, MAX_OVERHEAD_MS, y_max)
    write_report(output_directory, report, [plot])


if __name__ == "__main__":
    main()
