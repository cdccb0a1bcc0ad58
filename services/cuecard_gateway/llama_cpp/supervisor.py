"""Restarts the built-in llama.cpp server when its process exits or hangs."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

import httpx2
from tenacity import retry, retry_if_exception_type, retry_if_result, wait_exponential, wait_fixed

from cuecard.concurrency.processes import wait_until_stalled
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import ModelError
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard_gateway.llama_cpp.server_process import LlamaServer

PING_INTERVAL_SECONDS = 1
STALL_TIMEOUT_SECONDS = 2
SPIN_TIMEOUT_SECONDS = 300
"""For a process that uses CPU time but never finishes a batch, which normally takes a second."""
MAX_BACKOFF_SECONDS = 30
STABLE_UPTIME_SECONDS = 60
"""After this long, the next restart is immediate again."""


class LlamaSupervisor:
    """Monitors the server, and restarts it with exponential backoff.

    A process is hung if a ping is unanswered and it uses no CPU time. A process that is only slow
    is not restarted.
    """

    def __init__(self, server: LlamaServer, on_restart: Callable[[], None] | None = None) -> None:
        self._server = server
        self._on_restart = on_restart
        self._failure: str | None = None

    async def check_health(self) -> None:
        """Raise `ModelError` from a failure until the restart is complete."""
        if self._failure:
            raise ModelError(f"The language model is restarting: {self._failure}")

    async def run(self) -> NoReturn:
        """Supervise the server, which must have started, and close it when canceled."""
        try:
            await self._monitor_server()
            while True:
                await self._restart_server()
        finally:
            self._server.close()

    @retry(
        retry=retry_if_result(lambda uptime_seconds: uptime_seconds <= STABLE_UPTIME_SECONDS),
        wait=wait_exponential(max=MAX_BACKOFF_SECONDS),
    )
    async def _restart_server(self) -> float:
        """Start a process, and return its uptime in seconds once it has failed."""
        try:
            await self._server.start()
        except ModelError as error:
            self._record_failure(str(error))
            return 0
        self._failure, clock = None, asyncio.get_running_loop().time
        started_at = clock()
        if self._on_restart:
            self._on_restart()
        log.info("language model restarted")
        await self._monitor_server()
        return clock() - started_at

    async def _monitor_server(self) -> None:
        """Wait until the process exits or hangs, and close it, which fails its open requests."""
        async with run_in_background(self._server.wait_for_exit(), self._wait_for_hang()) as tasks:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        self._record_failure(str(next(task.result() for task in tasks if task in done)))
        await asyncio.to_thread(self._server.close)

    def _record_failure(self, cause: str) -> None:
        self._failure = cause
        ERRORS.labels("model").inc()
        log.error("language model down", cause=cause)

    async def _wait_for_hang(self) -> str:
        headers = {"Authorization": f"Bearer {self._server.api_key.strip()}"}
        async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
            while True:
                await asyncio.sleep(PING_INTERVAL_SECONDS)
                stall = wait_until_stalled(self._server.pid, STALL_TIMEOUT_SECONDS)
                async with run_in_background(self._ping_until_answered(http), stall) as tasks:
                    done, _ = await asyncio.wait(
                        tasks, timeout=SPIN_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                if not done:
                    return f"llama.cpp hung: it finished no batch in {SPIN_TIMEOUT_SECONDS} s"
                if tasks[0] not in done:
                    return "llama.cpp hung: it neither answered nor used any CPU time"

    @retry(retry=retry_if_exception_type(httpx2.HTTPError), wait=wait_fixed(PING_INTERVAL_SECONDS))
    async def _ping_until_answered(self, http: httpx2.AsyncClient) -> None:
        # Unlike /health, this goes through the inference loop, between two batches.
        await http.get(httpx2.URL(self._server.url).join("/lora-adapters"))
