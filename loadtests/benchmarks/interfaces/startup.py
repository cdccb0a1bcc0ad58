"""Measures the startup time and memory of `cuecard up` with the default models already cached."""

import time
from pathlib import Path
from statistics import median

import psutil

from testkit.datasets.faces import link_dlib_models
from testkit.harness.cluster import CUECARD_COMMAND
from testkit.harness.processes import build_environment, run_child_process

MEASURED_START_COUNT = 3


def measure_startup(output_directory: Path, data_directory: Path) -> dict[str, float]:
    (face_model_directory := output_directory / "faces").mkdir()
    settings = {
        "data_dir": output_directory / "data",
        "face_model": link_dlib_models(data_directory, face_model_directory),
    }
    seconds, gigabytes = [], []
    for index in range(MEASURED_START_COUNT + 1):
        started_at, log_path = time.perf_counter(), output_directory / f"up-{index}.log"
        with run_child_process(
            [*CUECARD_COMMAND, "up", "--port", 0], log_path, build_environment(settings)
        ) as server:
            server.wait_until(lambda: "is ready" in server.log_path.read_text())
            seconds.append(time.perf_counter() - started_at)
            time.sleep(3)
            processes = [parent := psutil.Process(server.process.pid), *parent.children()]
            gigabytes.append(sum(process.memory_full_info().pss for process in processes) / 1e9)
    return {"seconds": round(median(seconds[1:]), 2), "gigabytes": round(max(gigabytes), 2)}
