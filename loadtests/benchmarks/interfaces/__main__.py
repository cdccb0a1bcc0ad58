"""Measures each feature's latency through each interface, at 1x and 10x the typical data size."""

import argparse
import sys
from pathlib import Path

import uvloop

from loadtests.benchmarks.interfaces import cli_and_browser, rest, websocket_and_bus
from loadtests.benchmarks.interfaces.fixtures import create_fixture
from loadtests.benchmarks.interfaces.startup import measure_startup
from loadtests.reports import Plot, create_output_directory, write_report
from testkit.datasets.faces import link_dlib_models
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.harness.cluster import INSTANT_FAKES_COMMAND, Cluster, run_cluster

BENCHMARKS = {
    "websocket": websocket_and_bus.measure_websocket,
    "bus": websocket_and_bus.measure_bus,
    "rest": rest.measure_rest,
    "commands": cli_and_browser.measure_commands,
    "pages": cli_and_browser.measure_pages,
}


async def run_benchmarks(
    cluster: Cluster,
    output_directory: Path,
    data_directory: Path,
    scale: int,
    options: argparse.Namespace,
) -> dict[str, float]:
    async with create_fixture(
        cluster, output_directory, data_directory, scale, options.seed
    ) as fixture:
        for name, benchmark in BENCHMARKS.items():
            if name in options.only:
                await benchmark(fixture)
        return fixture.timings_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    benchmark_names = [*BENCHMARKS, "start-up"]
    parser.add_argument("--only", nargs="+", choices=benchmark_names, default=benchmark_names)
    parser.add_argument("--scales", nargs="*", type=int, default=[1, 10])
    parser.add_argument(
        "--seed", type=int, default=0, help="Seeds the generated text, maps and faces"
    )
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    output_directory, tables = create_output_directory("interfaces"), {}
    settings = {
        "max_sessions": 2000,
        "face_model": link_dlib_models(data_directory, output_directory),
    }
    for scale in options.scales:
        (scale_directory := output_directory / str(scale)).mkdir()
        with run_cluster(scale_directory, settings, serve_command=INSTANT_FAKES_COMMAND) as cluster:
            tables[f"{scale}x"] = uvloop.run(
                run_benchmarks(cluster, scale_directory, data_directory, scale, options)
            )
    for name in next(iter(tables.values()), ()):
        print("|", name, *(f"| {table[name]:g}" for table in tables.values()), "|")
    startup_results = (
        {"start-up": measure_startup(output_directory, data_directory)}
        if "start-up" in options.only
        else {}
    )
    write_report(
        output_directory, tables | startup_results, [Plot("interfaces", "", "Milliseconds", tables)]
    )


main()
