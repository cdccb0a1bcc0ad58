"""Monitors child processes: their progress, their output and their exit status."""

import asyncio
import signal
import threading
from collections import deque
from contextlib import suppress
from typing import IO

import psutil

POLL_INTERVAL_SECONDS = 0.25
MAX_OUTPUT_LINES = 40
MAX_LINE_CHARACTERS = 400
_BUSY_STATUSES = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


async def wait_until_stalled(pid: int, timeout: float) -> None:
    """Return once process `pid` has used no CPU time, nor waited for any, for `timeout` seconds.

    A slow or starved process never counts as stalled. Polls are counted, not seconds, so neither
    does one that was suspended together with its caller.
    """
    previous_cpu_seconds, idle_poll_count = None, 0
    while idle_poll_count * POLL_INTERVAL_SECONDS < timeout:
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
        idle_poll_count += 1
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            cpu_seconds = sum(process.cpu_times()[:2])
            if cpu_seconds != previous_cpu_seconds or process.status() in _BUSY_STATUSES:
                previous_cpu_seconds, idle_poll_count = cpu_seconds, 0


def describe_exit(exit_code: int) -> str:
    """Describe a `Popen.returncode`, as a predicate."""
    if exit_code == -signal.SIGKILL:
        return "was killed by SIGKILL, which the kernel sends when it is out of memory"
    if exit_code == -signal.SIGILL:
        return "crashed with SIGILL: this CPU lacks an instruction that it was built to use"
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-exit_code).name}"
    return f"exited with code {exit_code}"


class OutputTail:
    """Drains a child's output, and keeps the last lines so that they need not reach the log."""

    def __init__(self, stream: IO[str]) -> None:
        self._lines: deque[str] = deque(maxlen=MAX_OUTPUT_LINES)
        self._thread = threading.Thread(target=self._drain, args=(stream,), daemon=True)
        self._thread.start()

    def read_lines(self, timeout: float = 1) -> list[str]:
        """Return the last lines, after waiting up to `timeout` seconds for the end of output."""
        self._thread.join(timeout)
        return list(self._lines.copy())

    def _drain(self, stream: IO[str]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_CHARACTERS):
                if text := line.strip():
                    self._lines.append(text)
