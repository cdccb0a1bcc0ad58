"""Runs Cuecard as it is deployed: one process per service, on real NATS and Redis servers."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from testkit.harness.processes import (
    ChildProcess,
    build_environment,
    find_free_port,
    is_url_ready,
    run_child_process,
)
from testkit.harness.servers import create_nats_server, create_redis_server

CUECARD_COMMAND = (sys.executable, "-m", "cuecard_cli")
INSTANT_FAKES_COMMAND = (sys.executable, "-m", "testkit.fakes.models")
DELAYED_FAKES_COMMAND = (*INSTANT_FAKES_COMMAND, "--realistic-delays")
SERVICE_NAMES = ("web", "audio", "prompt", "gateway", "tools", "vision", "avatar", "robot")


@dataclass(frozen=True)
class ReplicaProcess:
    """One replica of a service, running as a child process."""

    service: str
    url: str
    child: ChildProcess

    def wait_until_ready(self) -> None:
        self.child.wait_until(lambda: is_url_ready(f"{self.url}/readyz"))

    def read_metric(self, name: str) -> float:
        """Return the value of the Prometheus metric `name`, summed over its labels."""
        with urlopen(f"{self.url}/metrics", timeout=10) as response:
            lines = response.read().decode().splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{"))
        )


class Cluster:
    """A NATS server, a Redis server and the service replicas that use them."""

    def __init__(
        self,
        stack: ExitStack,
        directory: Path,
        settings: Mapping[str, object],
        serve_command: Sequence[str],
        *,
        syncs_each_write: bool = False,
    ) -> None:
        self._stack = stack
        self._directory = directory
        self._serve_command = serve_command
        self.nats = stack.enter_context(create_nats_server(directory))
        self.redis = stack.enter_context(
            create_redis_server(directory, syncs_each_write=syncs_each_write)
        )
        self.nats_url, self.redis_url = self.nats.url, self.redis.url
        self.env = build_environment(
            {"nats_url": self.nats_url, "redis_url": self.redis_url, "drain_seconds": 2, **settings}
        )
        python_paths = (str(Path(__file__).parents[2]), self.env.get("PYTHONPATH"))
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, python_paths))
        self.replicas: list[ReplicaProcess] = []

    @property
    def url(self) -> str:
        return self.get_replicas("web")[0].url

    def get_replicas(self, service: str) -> list[ReplicaProcess]:
        """Return the replicas of `service` that are still running."""
        return [
            replica
            for replica in self.replicas
            if replica.service == service and replica.child.process.poll() is None
        ]

    def start_replicas(
        self, *services: str, command: Sequence[str] = (), settings: Mapping[str, object] = {}
    ) -> None:
        """Start a replica of each service, with its own `command` and `settings` if given."""
        env = self.env | {f"CUECARD_{name.upper()}": str(value) for name, value in settings.items()}
        for service in services:
            port = find_free_port()
            arguments = [*(command or self._get_serve_command(service)), service, "--port", port]
            log_path = self._directory / f"{service}-{port}.log"
            process = self._stack.enter_context(run_child_process(arguments, log_path, env))
            self.replicas.append(ReplicaProcess(service, f"http://127.0.0.1:{port}", process))
        for replica in self.replicas[-len(services) :]:
            replica.wait_until_ready()

    def _get_serve_command(self, service: str) -> Sequence[str]:
        """Use the fakes only where they replace a model, as they add startup time and memory."""
        skips_fakes = self._serve_command in (
            INSTANT_FAKES_COMMAND,
            DELAYED_FAKES_COMMAND,
        ) and service not in ("audio", "gateway")
        return (*CUECARD_COMMAND, "serve") if skips_fakes else self._serve_command


@contextmanager
def run_cluster(
    directory: Path,
    settings: Mapping[str, object],
    services: Sequence[str] = SERVICE_NAMES,
    serve_command: Sequence[str] = (*CUECARD_COMMAND, "serve"),
    *,
    syncs_each_write: bool = False,
) -> Iterator[Cluster]:
    with ExitStack() as stack:
        cluster = Cluster(
            stack, directory, settings, serve_command, syncs_each_write=syncs_each_write
        )
        cluster.start_replicas(*services)
        yield cluster
