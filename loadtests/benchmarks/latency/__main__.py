"""Compares Cuecard's voice-to-voice latency with Pipecat's, LiveKit's or another checkout's.

All systems get the same client and recordings, and the peers get Cuecard's model weights.
"""

import argparse
import asyncio
import json
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from loadtests.benchmarks.latency.report import build_report
from loadtests.benchmarks.latency.runner import InterleavedRunner
from loadtests.benchmarks.latency.systems import (
    DEFAULT_SCENARIO,
    SINGLE_SLOT_SETTINGS,
    SOURCE_DIRECTORIES,
    build_checkout_command,
    get_model_settings,
    run_llm,
    run_system,
)
from loadtests.reports import create_output_directory
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.datasets.turns import sample_held_out_clips
from testkit.harness.processes import run_child_process

PEER_NAMES = ("pipecat", "livekit")
BUSY_COMMAND = (sys.executable, "-c", "while True: pass")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    for name in PEER_NAMES:
        parser.add_argument(f"--{name}-python", type=Path, help="Add this peer, on its interpreter")
    parser.add_argument(
        "--baseline-checkout", type=Path, help="Add the Cuecard in this directory, on its defaults"
    )
    parser.add_argument("--scenario", default=DEFAULT_SCENARIO, help="A name or a YAML file")
    parser.add_argument("--busy-processes", type=int, default=0, help="Each occupies one core")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output-directory", type=Path, help="An empty directory")
    parser.add_argument("--report", type=Path, help="Only print the report of this turns.json")
    options = parser.parse_args()
    options.peers = {name: path for name in PEER_NAMES if (path := vars(options)[f"{name}_python"])}
    if options.peers and options.scenario != DEFAULT_SCENARIO:
        parser.error(f"--scenario must be {DEFAULT_SCENARIO} in a run with a peer")
    checkout = options.baseline_checkout
    if checkout and not all((checkout / name).is_dir() for name in SOURCE_DIRECTORIES):
        parser.error(f"--baseline-checkout {checkout} must contain {', '.join(SOURCE_DIRECTORIES)}")
    return options


def resolve_scenario(name_or_file: str) -> tuple[str, dict[str, Any]]:
    """Return the scenario's name, and the settings that load it."""
    if (path := Path(name_or_file)).is_file():
        return YAML(typ="safe").load(path)["name"], {"scenarios_dir": path.resolve().parent}
    return name_or_file, {}


def run_benchmark(options: argparse.Namespace) -> Path:
    """Return the path of the run's `turns.json`."""
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    clips = sample_held_out_clips(data_directory, options.turns, options.seed)
    directory = create_output_directory("latency", options.output_directory)
    print(f"Per-turn results and logs: {directory}", file=sys.stderr)
    scenario, scenario_settings = resolve_scenario(options.scenario)
    single_slot_settings = get_model_settings() | SINGLE_SLOT_SETTINGS
    contexts = [run_system("cuecard", directory, get_model_settings() | scenario_settings)]
    if options.baseline_checkout:
        command = build_checkout_command(options.baseline_checkout)
        contexts.append(run_system("baseline", directory, scenario_settings, command=command))
    for name, python in options.peers.items():
        contexts.append(run_system(name, directory, single_slot_settings, peer_python=python))
    with ExitStack() as stack:
        systems = [stack.enter_context(context) for context in contexts]
        probe_settings = stack.enter_context(run_llm(directory, single_slot_settings))
        for _ in range(options.busy_processes):
            stack.enter_context(run_child_process(BUSY_COMMAND, directory / "busy.log"))
        runner = InterleavedRunner(systems, scenario, probe_settings, directory / "turns.json")
        asyncio.run(runner.run_rounds(clips))
    return runner.turns_path


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Terminate the child processes too.
    options = parse_options()
    turns_path = options.report or run_benchmark(options)
    print(json.dumps(build_report(json.loads(turns_path.read_bytes())), indent=1))


if __name__ == "__main__":
    main()
