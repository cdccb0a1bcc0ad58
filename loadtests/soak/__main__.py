"""Starts a deployment, runs the soak test on it, and writes the report."""

import argparse
import asyncio
import secrets
import sys
from pathlib import Path

import httpx2

from loadtests.reports import create_output_directory, write_report
from loadtests.soak.runner import SoakRunner
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.harness.cluster import CUECARD_COMMAND, INSTANT_FAKES_COMMAND, Cluster, run_cluster

REAL_REPLY_TOKENS = 8


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m loadtests.soak")
    parser.add_argument("--turns", type=int, default=3050)
    parser.add_argument("--clients", type=int, help="By default 16, or 3 with --real")
    parser.add_argument(
        "--real", action="store_true", help="Use the default models and no abusive clients"
    )
    parser.add_argument(
        "--abuse-seconds", type=float, default=10, help="Duration per abusive client"
    )
    parser.add_argument("--quick", action="store_true", help="Skip the latency and memory limits")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--output-directory", type=Path, help="An empty directory for the report and logs"
    )
    options = parser.parse_args()
    options.clients = options.clients or (3 if options.real else 16)
    return options


async def _run_soak_test(
    cluster: Cluster,
    token: str,
    options: argparse.Namespace,
    output_directory: Path,
    data_directory: Path,
) -> SoakRunner:
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(
        base_url=f"{cluster.url}/v1",
        headers=headers,
        timeout=30,
        limits=httpx2.Limits(max_keepalive_connections=0),  # Idle connections count as tasks.
    ) as http:
        runner = SoakRunner(cluster, http, options)
        await runner.run_workload(token, data_directory)
        if options.abuse_seconds and not options.real:
            await runner.run_abusive_clients(output_directory)
    return runner


def main() -> int:
    options = _parse_options()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    token = secrets.token_urlsafe()
    output_directory = create_output_directory("soak", options.output_directory)
    settings: dict[str, object] = {
        "token": token,
        "face_model": output_directory,
    }  # No camera is used.
    settings |= {"reply_tokens": REAL_REPLY_TOKENS} if options.real else {}
    with run_cluster(
        output_directory,
        settings,
        serve_command=(*CUECARD_COMMAND, "serve") if options.real else INSTANT_FAKES_COMMAND,
    ) as cluster:
        runner = asyncio.run(
            _run_soak_test(cluster, token, options, output_directory, data_directory)
        )
    write_report(
        output_directory, runner.measurements | {"violations": runner.violations}, runner.plots
    )
    return bool(runner.violations)


if __name__ == "__main__":
    sys.exit(main())
