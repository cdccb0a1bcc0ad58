"""Runs a model in a lowest-priority subprocess, so that it never delays speech.

A thread is not enough, because dlib holds the GIL while it computes.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from typing import Any

from cuecard.concurrency.processes import wait_until_stalled
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import ModelError

NICENESS = 19
STALL_TIMEOUT_SECONDS = 3
CRASH_MESSAGE = "A vision model's process died, possibly out of memory"
HANG_MESSAGE = "A vision model's process hung, and was killed"


class ModelProcess[Model]:
    """Runs jobs on a model in a subprocess, which starts lazily and restarts after a failure."""

    def __init__[*Arguments](
        self, load: Callable[[*Arguments], Model], *arguments: *Arguments
    ) -> None:
        self._loader = (load, arguments)
        self._pool: ProcessPoolExecutor | None = None
        self._failure: str | None = None
        self._job_count = 0

    async def check_health(self) -> None:
        """Raise `ModelError` if the last job failed because of the model or its process."""
        if self._failure:
            raise ModelError(self._failure)

    async def run[*Arguments, Result](
        self, job: Callable[[Model, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        pool = self._pool = self._pool or ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _initialize_process, (NICENESS,)
        )
        self._job_count += 1
        bound_job = partial(_run_job, self._loader, job, arguments)
        try:
            async with run_in_background(self._kill_if_stalled(pool)):
                result = await asyncio.get_running_loop().run_in_executor(pool, bound_job)
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool, self._failure = None, CRASH_MESSAGE
            raise ModelError(self._failure or CRASH_MESSAGE) from None
        except ModelError as error:
            self._failure = str(error)
            raise
        self._failure = None
        return result

    async def verify_model(self, job: Callable[[Model], object]) -> None:
        """Run `job` to learn whether the model loads, and then free its memory if it is unused."""
        job_count, was_running = self._job_count, self._pool is not None
        try:
            await self.run(job)
        finally:
            if not was_running and self._job_count == job_count + 1:
                await self.aclose()

    async def aclose(self) -> None:
        """Kill the process, which holds no state and may be hung."""
        pool, self._pool = self._pool, None
        if pool:
            await asyncio.to_thread(_kill_pool, pool)

    async def _kill_if_stalled(self, pool: ProcessPoolExecutor) -> None:
        for pid in list(pool._processes or ()):
            await wait_until_stalled(pid, STALL_TIMEOUT_SECONDS)
            if self._pool is pool:
                self._pool, self._failure = None, HANG_MESSAGE
                await asyncio.to_thread(_kill_pool, pool)


def _kill_pool(pool: ProcessPoolExecutor) -> None:
    """Unlike `kill_workers`, wait until the pool has failed its jobs and freed its semaphores."""
    for process in list((pool._processes or {}).values()):
        process.kill()
    pool.shutdown()


def _initialize_process(niceness: int) -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    os.nice(niceness)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C signals the whole process group.
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_job[Result](
    loader: Any, job: Callable[..., Result], arguments: tuple[object, ...]
) -> Result:
    return job(_load_cached_model(*loader), *arguments)


@cache
def _load_cached_model(load: Callable[..., object], arguments: tuple[object, ...]) -> object:
    return load(*arguments)
