"""Times the operator's requests against a Redis that holds many users and results.

The records are written without the index, as format 1 stored them, so start-up includes its build.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
import psutil
from redis import Redis

from cuecard.messages.users import Profile, ScenarioResult
from cuecard.store import Record
from cuecard.store.redis_scripts import NAMESPACE
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.users.repository import UserRecord
from cuecard_prompt.users.results import StoredResult
from testkit.harness.cluster import Cluster, run_cluster

RESULTS_PER_USER = 10
SAMPLE_COUNT = 20


def write_users(redis: Any, user_count: int) -> None:
    now = time.time()
    for index in range(user_count):
        user = f"pupil{index}"
        records: dict[str, Record] = {
            user: UserRecord(
                user=user,
                generation="g",
                profile=Profile(name=f"Name {index}"),
                progress={"quiz": Progress(updated_at=now)},
            )
        }
        for run in map("run_{}".format, range(RESULTS_PER_USER)):
            result = ScenarioResult(
                user=user,
                scenario="quiz",
                run=run,
                started_at=now,
                updated_at=now,
                status="completed",
                stage=None,
            )
            records[f"{user}:{run}"] = StoredResult(result=result)
        with redis.pipeline(transaction=False) as pipeline:
            for name, record in records.items():
                fields = {"data": record.encode(), "revision": 1}
                pipeline.hset(NAMESPACE + record.build_key(name), mapping=fields)
            pipeline.execute()


def time_requests(send: Callable[[int], httpx2.Response]) -> dict[str, float]:
    samples = [
        send(index).raise_for_status().elapsed.total_seconds() * 1000
        for index in range(SAMPLE_COUNT)
    ]
    return {"median_ms": round(statistics.median(samples), 1), "max_ms": round(max(samples), 1)}


def time_export(http: httpx2.Client, cluster: Cluster) -> dict[str, float]:
    web_process = psutil.Process(cluster.get_replicas("web")[0].child.process.pid)
    initial_bytes, started_at = web_process.memory_info().rss, time.perf_counter()
    with http.stream("GET", "results.csv") as response:
        lines = response.raise_for_status().iter_lines()
        next(lines)
        first_line_seconds = time.perf_counter() - started_at
        row_count = sum(1 for _ in lines)
    return {
        "rows": row_count,
        "first_line_seconds": round(first_line_seconds, 2),
        "seconds": round(time.perf_counter() - started_at, 1),
        "web_growth_mb": round((web_process.memory_info().rss - initial_bytes) / 1e6),
    }


def measure_requests(cluster: Cluster, user_count: int) -> dict[str, object]:
    redis: Any = Redis.from_url(cluster.redis_url)
    write_users(redis, user_count)
    started_at = time.perf_counter()
    cluster.start_replicas("web", "prompt", "vision")
    results: dict[str, object] = {"start_seconds": round(time.perf_counter() - started_at, 1)}
    redis.config_resetstat()
    with httpx2.Client(base_url=f"{cluster.url}/v1/", timeout=600) as http:
        return results | {
            "page": time_requests(lambda index: http.get(f"user-search?after=pupil{index}")),
            "search_without_match": time_requests(lambda _: http.get("user-search?query=zoe")),
            "user_results": time_requests(lambda index: http.get(f"results?user=pupil{index}")),
            "csv": time_export(http, cluster),
            "forget": time_requests(lambda index: http.delete(f"users/pupil{index}")),
            "alerts": time_requests(lambda _: http.get("alerts")),
            "sessions": time_requests(lambda _: http.get("sessions")),
            "scan_commands": redis.info("commandstats").get("cmdstat_scan", {}).get("calls", 0),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=20_000)
    user_count = parser.parse_args().users
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), {"face_model": directory}, services=()) as cluster,
    ):
        print(json.dumps(measure_requests(cluster, user_count), indent=1))


if __name__ == "__main__":
    main()
