"""Starts the built-in llama.cpp server as a child process.

It needs a separate process, because loading a model holds the GIL for seconds.
"""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import weakref
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from cuecard.concurrency.processes import MAX_OUTPUT_LINES, OutputTail, wait_until_stalled
from cuecard.concurrency.tasks import (
    run_in_background,
    run_in_daemon_thread,
    start_in_daemon_thread,
)
from cuecard.errors import ModelError
from cuecard.inference import model_cache
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.failure_causes import describe_crash, describe_failed_start
from cuecard_gateway.llama_cpp.slot_allocator import SLOT_PINNING_TAG
from cuecard_gateway.model_download import fetch_llm

SERVER_SCRIPT_PATH = Path(__file__).with_name("server_main.py")
SERVER_ENVIRONMENT = {
    # Without huge pages, most of the load time goes to page faults on 2 GB of memory.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # The threads reach a barrier hundreds of times per token. By default each spins there for
    # milliseconds, so one other busy process makes a token take 50 times as long.
    "GOMP_SPINCOUNT": "1000",
    # Otherwise a failed assertion attaches a debugger, which keeps the process alive for seconds.
    "GGML_NO_BACKTRACE": "1",
}
READY_PREFIX = "listening at "
LOAD_STALL_TIMEOUT_SECONDS = 30


class LlamaServer:
    """A server process, which runs from `start` until it is closed or garbage collected."""

    url: str
    """The URL can change at each start, if `port` is 0."""
    startup_output: list[str]
    """This is written before any request, so it holds no user input."""
    _process: subprocess.Popen[str]
    _output: OutputTail

    def __init__(
        self, model_path: Path, settings: Settings, api_key: str, host: str, port: int
    ) -> None:
        self._model_path = model_path
        self._arguments = {
            "model_path": str(model_path),
            "model_tag": SLOT_PINNING_TAG,
            "api_key": api_key,
            "host": host,
            "port": port,
            "slot_count": settings.llm_slots,
            "context_tokens": settings.prompt_tokens + settings.reply_tokens,
            "thread_count": settings.threads,
        }
        self.api_key = api_key

    @property
    def pid(self) -> int:
        return self._process.pid

    async def start(self) -> None:
        """Start a process, and wait until it has loaded the model.

        Raises:
            ModelError: The process ended or hung first. The message names the cause.
        """
        try:
            self._process = process = subprocess.Popen(  # noqa: ASYNC220 - it outlives the loop
                [sys.executable, "-P", SERVER_SCRIPT_PATH],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,  # Its errors can quote a prompt.
                env=SERVER_ENVIRONMENT | dict(os.environ),
                errors="replace",
                process_group=0,  # Ctrl-C must reach only the parent, which may still need it.
            )
        except OSError as error:
            raise ModelError(f"llama.cpp's process cannot be created: {error}") from None
        self.close = weakref.finalize(self, _kill_process, process)
        try:
            async with run_in_background(self._fail_if_stalled()):
                await run_in_daemon_thread(lambda: self._wait_until_listening(process))
        except BaseException:
            self.close()
            raise

    async def wait_for_exit(self) -> str:
        """Wait until the process ends, and return the cause."""
        process, output = self._process, self._output
        return await run_in_daemon_thread(
            lambda: describe_crash(process.wait(), output.read_lines())
        )

    async def _fail_if_stalled(self) -> None:
        await wait_until_stalled(self.pid, LOAD_STALL_TIMEOUT_SECONDS)
        raise ModelError(f"llama.cpp hung for {LOAD_STALL_TIMEOUT_SECONDS} s while loading")

    def _wait_until_listening(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):  # The process has exited, and its output has the cause.
            print(json.dumps(self._arguments), file=process.stdin, flush=True)
        lines: deque[str] = deque(maxlen=4 * MAX_OUTPUT_LINES)
        for line in process.stdout:
            if line.startswith(READY_PREFIX):
                self.url, self.startup_output = line.removeprefix(READY_PREFIX).strip(), list(lines)
                self._output = OutputTail(process.stdout)
                return
            lines.append(line.strip())
        process.stdout.close()
        raise ModelError(describe_failed_start(self._model_path, process.wait(), list(lines)))


def _kill_process(process: subprocess.Popen[str]) -> None:
    process.kill()
    process.wait()
    with suppress(BrokenPipeError):
        assert process.stdin
        process.stdin.close()


def start_llama_server(
    settings: Settings, api_key: str, host: str = "127.0.0.1", port: int = 0
) -> LlamaServer:
    """Download the model if necessary, and block until a server has loaded it."""
    server = LlamaServer(fetch_llm(settings), settings, api_key, host, port)
    with model_cache.translate_load_errors(settings.llm_model):
        # Use a new thread, since the calling thread may already have an event loop.
        start_in_daemon_thread(lambda: asyncio.run(server.start())).result()
    return server


def start_llama_server_in_thread(settings: Settings) -> Future[LlamaServer]:
    """Start a server with a random API key. Without one, any web page could call it on loopback."""
    return start_in_daemon_thread(lambda: start_llama_server(settings, secrets.token_urlsafe()))
