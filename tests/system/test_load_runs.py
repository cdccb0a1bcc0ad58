"""Runs short load, fault and soak tests, without latency or memory limits."""

import json
import math
import signal
import subprocess
import sys

import pytest

from loadtests.benchmarks.capacity import NOISE_FILE
from testkit.clients.conversation_client import load_short_clips
from testkit.clients.load_generator import build_audio_script, run_clients
from tests.support.project import REPOSITORY_ROOT

OPTIONS_BY_RUN = {
    "faults": ["--only", "gateway-kill", "rolling"],
    "soak": ["--turns=40", "--clients=8", "--abuse-seconds=0"],
}


@pytest.fixture(scope="module")
def load_results(tmp_path_factory, data):
    """Start the runs in parallel, since both mostly wait, and yield a loader of their results."""
    directories, processes = {run: tmp_path_factory.mktemp(run) for run in OPTIONS_BY_RUN}, {}
    for run, options in OPTIONS_BY_RUN.items():
        command = [
            sys.executable,
            "-m",
            f"loadtests.{run}",
            "--quick",
            "--output-directory",
            directories[run],
        ]
        with (directories[run] / "output.txt").open("w") as output:
            processes[run] = subprocess.Popen(
                [*command, *options], cwd=REPOSITORY_ROOT, stdout=output, stderr=output
            )

    def load_results(run):
        assert processes[run].wait() == 0, (directories[run] / "output.txt").read_text()
        assert list(directories[run].glob("*.svg"))
        return json.loads((directories[run] / "results.json").read_text())

    yield load_results
    for process in processes.values():
        process.send_signal(signal.SIGINT)
        process.wait()


def test_conversations_survive_a_gateway_kill_and_a_rolling_restart(load_results):
    results = load_results("faults")
    assert results["gateway-kill"]["measurements"]["tool_requests"] == 1


def test_a_short_soak_test_leaks_no_resources(load_results):
    results = load_results("soak")
    assert results["snapshots"]["end"]["turns"] >= 40


async def test_every_load_generator_client_gets_a_reply(cuecard, data):
    script = build_audio_script(load_short_clips(data)[:1], 5, data / NOISE_FILE)
    latencies = await run_clients([cuecard.url] * 3, script, ramp_up_seconds=0.5)
    assert [math.isfinite(seconds) for (seconds,) in latencies] == [True] * 3
