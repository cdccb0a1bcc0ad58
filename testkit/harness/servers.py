"""Runs real NATS and Redis servers, from the programs on PATH or else in containers."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from testkit.harness.processes import ChildProcess, find_free_port, is_port_open, run_child_process

NATS_IMAGE = "nats:2.14.5-alpine"
REDIS_IMAGE = "redis:8.10.1-alpine"


@dataclass
class ServerProcess:
    """A server that persists its data in `directory`, so it can be killed and restarted."""

    scheme: str
    command: list[str]
    host_flag: str
    image: str
    ready_line: str
    directory: Path
    ports: list[int]
    """The first port accepts client connections."""
    config_file: Path | None = None
    _child: ChildProcess | None = None
    _exit_stack: ExitStack = field(default_factory=ExitStack)

    @property
    def url(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.ports[0]}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with ExitStack() as stack:
            if shutil.which(program := self.command[0]):
                command = [*self.command, self.host_flag, "127.0.0.1"]
                if self.config_file:
                    self.config_file.touch()
                    command += ["-c", str(self.config_file.absolute())]
                self._child = stack.enter_context(
                    run_child_process(command, self.directory / f"{program}.log")
                )
                self._child.wait_until(lambda: is_port_open(self.ports[0]))
            else:
                stack.enter_context(self._run_container())
            self._exit_stack = stack.pop_all()

    def stop(self) -> None:
        self._exit_stack.close()

    def kill(self) -> None:
        if self._child is None:
            raise RuntimeError(
                f"kill() needs {self.command[0]} on PATH: a container loses its data"
            )
        self._child.process.kill()
        self.stop()

    def reload_config(self, text: str) -> None:
        """Have the running server apply `text` as its configuration file."""
        if self._child is None or self.config_file is None:
            raise RuntimeError(f"reload_config() needs a config_file and {self.command[0]} on PATH")
        self.config_file.write_text(text)
        self._child.process.send_signal(signal.SIGHUP)

    @contextmanager
    def _run_container(self) -> Iterator[None]:
        from testcontainers.core.container import DockerContainer
        from testcontainers.core.wait_strategies import LogMessageWaitStrategy

        container = DockerContainer(self.image, command=" ".join(self.command))
        for port in self.ports:
            container.ports[str(port)] = ("127.0.0.1", port)  # type: ignore[assignment]
        with container.waiting_for(LogMessageWaitStrategy(self.ready_line)):
            yield


def create_nats_server(directory: Path, port: int | None = None) -> ServerProcess:
    """Create a NATS server with JetStream. Its second port serves HTTP monitoring."""
    ports = [port or find_free_port(), find_free_port()]
    command = f"nats-server -js -sd jetstream -p {ports[0]} -m {ports[1]}".split()
    return ServerProcess(
        "nats",
        command,
        "-a",
        NATS_IMAGE,
        "Server is ready",
        directory,
        ports,
        directory / "nats-overrides.conf",
    )


def create_redis_server(
    directory: Path, port: int | None = None, *, syncs_each_write: bool = False
) -> ServerProcess:
    port, fsync_policy = port or find_free_port(), "always" if syncs_each_write else "everysec"
    options = f"--appendonly yes --appendfsync {fsync_policy} --protected-mode no --port {port}"
    command, ready_line = ["redis-server", *options.split()], "Ready to accept connections"
    return ServerProcess("redis", command, "--bind", REDIS_IMAGE, ready_line, directory, [port])


@contextmanager
def run_nats_server(directory: Path, port: int | None = None) -> Iterator[str]:
    with create_nats_server(directory, port) as server:
        yield server.url


@contextmanager
def run_redis_server(directory: Path, port: int | None = None) -> Iterator[str]:
    with create_redis_server(directory, port) as server:
        yield server.url
