"""Runs child processes, waits until they are ready, and always terminates them."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import psutil

STARTUP_TIMEOUT_SECONDS = 240


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_port_open(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def is_url_ready(url: str) -> bool:
    with suppress(OSError, HTTPException), urlopen(url, timeout=5):
        return True
    return False


def find_llama_processes(parent_pid: int) -> list[psutil.Process]:
    """Return the running llama.cpp children of process `parent_pid`."""
    processes = []
    for process in psutil.Process(parent_pid).children():
        with suppress(psutil.NoSuchProcess):
            if any(argument.endswith("server_main.py") for argument in process.cmdline()):
                processes.append(process)
    return processes


def build_environment(settings: Mapping[str, object]) -> dict[str, str]:
    """Return this process's environment with `settings` as its only Cuecard settings.

    The keys of `settings` are lowercase field names. `CUECARD_MODELS_DIR` is inherited.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("CUECARD_") or name == "CUECARD_MODELS_DIR"
    }
    return inherited | {f"CUECARD_{name.upper()}": str(value) for name, value in settings.items()}


@dataclass(frozen=True)
class ChildProcess:
    """A running subprocess and the file that receives its stdout and stderr."""

    process: subprocess.Popen[bytes]
    log_path: Path

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(
                    f"{self.process.args!r} did not start:\n{self.log_path.read_text()}"
                )
            time.sleep(0.1)


@contextmanager
def run_child_process(
    command: Sequence[object], log_path: Path, env: Mapping[str, str] | None = None
) -> Iterator[ChildProcess]:
    """Run `command` in the directory of `log_path`, so that it reads no `.env` of the checkout."""
    with log_path.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=env, cwd=log_path.parent
        )
    try:
        yield ChildProcess(process, log_path)
    finally:
        process.terminate()
        process.send_signal(signal.SIGCONT)  # In case it was stopped by SIGSTOP.
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()
