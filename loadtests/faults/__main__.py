"""Runs the fault experiments in sequence on one deployment, and reports the result of each."""

import argparse
import asyncio
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from cuecard.errors import CuecardError
from loadtests.faults.backup_restore import run_backup_restore
from loadtests.faults.deployment import Deployment, run_deployment
from loadtests.faults.experiment import FaultExperiment
from loadtests.faults.hung_model import (
    MODEL_FAULTS,
    RECOVERY_TARGET_SECONDS,
    SILENCE_TARGET_SECONDS,
    run_model_experiment,
)
from loadtests.faults.injection import FAULT_SPECS
from loadtests.faults.invariants import ExperimentResult
from loadtests.faults.rolling_restart import run_rolling_restart
from loadtests.reports import Plot, create_output_directory, write_report
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.harness.cluster import DELAYED_FAKES_COMMAND, INSTANT_FAKES_COMMAND

FAILOVER_TARGET_SECONDS = 3
FAULT_SPECS_BY_NAME = {spec.name: spec for spec in FAULT_SPECS}
EXPERIMENT_NAMES = (*FAULT_SPECS_BY_NAME, *MODEL_FAULTS, "rolling", "restore")


async def run_experiments(
    experiments: Sequence[str], output_directory: Path, data_directory: Path, *, quick: bool
) -> dict[str, ExperimentResult]:
    results = {}
    async with run_deployment(
        output_directory, data_directory, INSTANT_FAKES_COMMAND if quick else DELAYED_FAKES_COMMAND
    ) as deployment:
        for experiment in experiments:
            result = results[experiment] = ExperimentResult(
                measurements={"load": round(os.getloadavg()[0], 1)}
            )
            try:
                await _run_experiment(deployment, experiment, result, quick=quick)
            except (CuecardError, RuntimeError, TimeoutError) as error:
                result.violations.append(f"the experiment raised {error!r}")
            print(experiment, result, file=sys.stderr)
    return results


async def _run_experiment(
    deployment: Deployment, experiment: str, result: ExperimentResult, *, quick: bool
) -> None:
    if experiment in FAULT_SPECS_BY_NAME:
        await FaultExperiment(deployment, FAULT_SPECS_BY_NAME[experiment], result).run()
    elif experiment in MODEL_FAULTS:
        await run_model_experiment(deployment, MODEL_FAULTS[experiment], result)
    elif experiment == "rolling":
        await run_rolling_restart(deployment, result, in_parallel=quick)
    else:
        await run_backup_restore(deployment, result)


def _find_overruns(experiment: str, result: ExperimentResult) -> Iterator[str]:
    max_seconds = RECOVERY_TARGET_SECONDS if experiment in MODEL_FAULTS else FAILOVER_TARGET_SECONDS
    if (result.seconds or 0) > max_seconds:
        yield f"recovery took {result.seconds} s"
    if (result.silence_seconds or 0) > SILENCE_TARGET_SECONDS:
        yield f"the agent was silent for {result.silence_seconds} s"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtests.faults")
    choices = sorted(
        {name for experiment in EXPERIMENT_NAMES for name in (experiment, *experiment.split("-"))}
    )
    parser.add_argument(
        "--only", nargs="+", choices=choices, metavar="EXPERIMENT", help=", ".join(choices)
    )
    parser.add_argument(
        "--quick", action="store_true", help="Use zero-latency models and no time limits"
    )
    parser.add_argument(
        "--output-directory", type=Path, help="An empty directory for the report and logs"
    )
    options = parser.parse_args()
    experiments = [
        experiment
        for experiment in EXPERIMENT_NAMES
        if not options.only or {experiment, *experiment.split("-")} & set(options.only)
    ]
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    output_directory = create_output_directory("faults", options.output_directory)
    results = asyncio.run(
        run_experiments(experiments, output_directory, data_directory, quick=options.quick)
    )

    recovery_seconds = {
        experiment: result.seconds
        for experiment, result in results.items()
        if result.seconds is not None
    }
    violations = [
        f"{experiment}: {violation}"
        for experiment, result in results.items()
        for violation in result.violations
    ]
    violations += [
        f"{log_path.name} has a traceback"
        for log_path in output_directory.glob("*.log")
        if "Traceback" in log_path.read_text()
    ]
    if not options.quick:
        violations += [
            f"{experiment}: {violation}"
            for experiment in results
            for violation in _find_overruns(experiment, results[experiment])
        ]
    report = {experiment: asdict(result) for experiment, result in results.items()}
    label = "Seconds until the conversation resumes"
    model_seconds = {
        experiment: recovery_seconds.pop(experiment)
        for experiment in MODEL_FAULTS
        if experiment in recovery_seconds
    }
    plots = [
        Plot("recovery", "Fault", label, {"recovery": recovery_seconds}, FAILOVER_TARGET_SECONDS)
    ]
    if model_seconds:
        series = {"recovery": model_seconds}
        plots.append(Plot("model-recovery", "Fault", label, series, RECOVERY_TARGET_SECONDS))
    write_report(output_directory, report | {"violations": violations}, plots)
    return bool(violations)


if __name__ == "__main__":
    sys.exit(main())
