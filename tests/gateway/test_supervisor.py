"""When the supervisor restarts llama.cpp, and when it does not."""

import asyncio
import os
import signal
from contextlib import aclosing

import pytest

from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import ModelError
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp import supervisor
from cuecard_gateway.llama_cpp.failure_causes import describe_crash
from cuecard_gateway.llama_cpp.server_process import start_llama_server_in_thread
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llama_cpp.supervisor import LlamaSupervisor
from cuecard_gateway.model_download import fetch_llm
from cuecard_gateway.model_factory import open_llm
from tests.support.client import wait_until
from tests.support.health import get_failures, wait_for_failures


class CrashingServer:
    """A fake `LlamaServer` that exits after `uptime_seconds`, or fails to start."""

    api_key = "key"
    url = "http://127.0.0.1"

    def __init__(self, uptime_seconds, can_start):
        self.start_times = []
        self._uptime_seconds = uptime_seconds
        self._can_start = can_start

    async def start(self):
        self.start_times.append(round(asyncio.get_running_loop().time()))
        if not self._can_start:
            raise ModelError("llama.cpp ran out of memory")

    async def wait_for_exit(self):
        await asyncio.sleep(self._uptime_seconds)
        return "llama.cpp exited with code 1"

    def close(self):
        pass


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("uptime_seconds", "can_start", "expected_start_times"),
    [
        (0, False, [0, 1, 3, 7, 15, 31, 61, 91]),
        (0, True, [0, 1, 3, 7, 15, 31, 61, 91]),
        (100, True, [100, 200, 300]),
    ],
)
async def test_restarts_back_off_until_a_process_stays_up(
    monkeypatch, uptime_seconds, can_start, expected_start_times
):
    async def run_inline(function):  # The virtual clock would advance while a thread runs.
        function()

    monkeypatch.setattr(asyncio, "to_thread", run_inline)
    monkeypatch.setattr(supervisor, "PING_INTERVAL_SECONDS", 1000)
    server = CrashingServer(uptime_seconds, can_start)
    async with run_in_background(LlamaSupervisor(server).run()):
        await asyncio.sleep(expected_start_times[-1] + 5)
    assert server.start_times == expected_start_times


async def test_a_slow_model_is_neither_restarted_nor_unhealthy(small_models):
    server_future = start_llama_server_in_thread(settings := Settings(**small_models, threads=1))
    checks, prompt = [], [ChatMessage(role="user", content="Count the sheep. " * 40)]
    async with open_llm(settings, server_future, checks.append) as llm:
        pid = server_future.result().pid
        async with (
            aclosing(llm.stream_reply(prompt, SlotHandle())) as tokens,
            run_in_background(anext(tokens)) as (token,),
        ):
            for _ in range(5):  # In total, longer than the supervisor needs to detect a hang.
                os.kill(pid, signal.SIGSTOP)
                await asyncio.sleep(0.7)
                os.kill(pid, signal.SIGCONT)
                await asyncio.sleep(0.05)
                assert await get_failures(checks) == {}
            assert await token
        assert server_future.result().pid == pid


async def test_health_names_the_cause_until_a_restart_succeeds(small_models, tmp_path):
    async def is_cause_reported():
        return "not a GGUF file" in str(await get_failures(checks))

    original = fetch_llm(Settings(**small_models))
    (path := tmp_path / "model.gguf").symlink_to(original)
    server_future, checks = (
        start_llama_server_in_thread(settings := Settings(llm_model=str(path))),
        [],
    )
    async with open_llm(settings, server_future, checks.append), asyncio.timeout(60):
        path.unlink()
        path.write_text("Not a model")
        os.kill(server_future.result().pid, signal.SIGKILL)
        await wait_until(is_cause_reported)
        path.unlink()
        path.symlink_to(original)
        assert await wait_for_failures(checks, []) == {}


def test_a_crash_is_described_without_the_output_that_may_hold_a_prompt():
    lines = ["/src/llama-batch.cpp:22: GGML_ASSERT(x) failed on 'my secret'"]
    expected = "llama.cpp was ended by SIGABRT after a failed assertion at llama-batch.cpp:22"
    assert describe_crash(-signal.SIGABRT, lines) == expected
