"""The real llama.cpp process: failed starts, hangs and crashes, in the commands that run it."""

import asyncio
import os
import signal
import subprocess
from contextlib import contextmanager

import httpx2
import pytest

from cuecard.cluster.lease import LeaseRecord
from cuecard.errors import ModelError
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.server_process import start_llama_server
from cuecard_gateway.model_download import fetch_llm
from testkit.harness.cluster import CUECARD_COMMAND
from testkit.harness.processes import (
    build_environment,
    find_free_port,
    find_llama_processes,
    is_url_ready,
    run_child_process,
)
from tests.support.client import connect
from tests.support.commands import READY_PATTERN
from tests.support.model_server import PRIVATE_WORD
from tests.support.models import generate_silence
from tests.support.robots import write_home_world

FAULT_LINE = "Sorry, something has gone wrong on my side."


@contextmanager
def run_command(directory, *arguments, **settings):
    variables = build_environment(
        {"data_dir": directory / "data", "face_model": directory, **settings}
    )
    with run_child_process(
        [*CUECARD_COMMAND, *arguments], directory / "output.log", variables
    ) as command:
        yield command


def signal_llama(command, signal_number):
    (process,) = find_llama_processes(command.process.pid)
    process.send_signal(signal_number)
    return process


async def test_up_says_the_fault_line_and_restarts_a_hung_or_killed_model(
    small_models, speech, tmp_path
):
    (model := tmp_path / "model.gguf").symlink_to(fetch_llm(Settings(**small_models)))
    with run_command(tmp_path, "up", "--port", 0, **small_models | {"llm_model": model}) as command:

        def count_restarts():
            return command.log_path.read_text().count("language model restarted")

        async def read_failed_reply():
            await client.wait_for_event("error")
            response = (await client.wait_for_event("response.done"))["response"]
            return response["output"][0]["content"][0]["transcript"]

        await asyncio.to_thread(
            command.wait_until, lambda: READY_PATTERN.search(command.log_path.read_text())
        )
        async with connect(READY_PATTERN.search(command.log_path.read_text())[1]) as client:
            hung_process = signal_llama(command, signal.SIGSTOP)
            await client.send_text("Hello?")
            assert (await read_failed_reply()).endswith(FAULT_LINE)
            await asyncio.to_thread(command.wait_until, lambda: count_restarts() == 1)
            assert not hung_process.is_running()

            # Otherwise the restart could complete before the turn.
            moved_model = model.rename(tmp_path / "moved")
            signal_llama(command, signal.SIGKILL)
            await client.send_audio(speech + generate_silence(2))
            assert (await read_failed_reply()).endswith(FAULT_LINE)
            moved_model.rename(model)
            await asyncio.to_thread(command.wait_until, lambda: count_restarts() == 2)
        async with connect(
            READY_PATTERN.search(command.log_path.read_text())[1], output="text"
        ) as client:
            assert "Paris" in await client.request_reply("What is the capital of France?")
    assert "Traceback" not in command.log_path.read_text()


def test_models_serve_restarts_on_its_port_and_logs_no_input(small_models, tmp_path):
    url = f"http://127.0.0.1:{(port := find_free_port())}"
    arguments = ("models", "serve", "--port", port)
    with run_command(tmp_path, *arguments, llm_api_key="key", **small_models) as command:
        command.wait_until(lambda: "ready" in command.log_path.read_text())
        # llama.cpp prints a grammar that it cannot parse.
        body = {"prompt": "a", "grammar": f"root ::= {PRIVATE_WORD} ("}
        response = httpx2.post(f"{url}/completion", json=body, headers={"X-Api-Key": "key"})
        assert response.status_code == 400
        signal_llama(command, signal.SIGKILL)
        command.wait_until(lambda: "restarted" in command.log_path.read_text())
        assert is_url_ready(f"{url}/health")
        (replacement,) = find_llama_processes(command.process.pid)
    assert command.process.returncode == 0
    assert not replacement.is_running()
    assert PRIVATE_WORD not in command.log_path.read_text()


@pytest.mark.parametrize("byte_count", [0, 100_000, 20_000_000])
def test_a_truncated_model_file_is_named_as_the_cause(small_models, tmp_path, byte_count):
    with fetch_llm(Settings(**small_models)).open("rb") as model:
        (path := tmp_path / "model.gguf").write_bytes(model.read(byte_count))
    with pytest.raises(ModelError, match=r"model\.gguf is truncated"):
        start_llama_server(Settings(llm_model=str(path)), "key")


@pytest.mark.parametrize(
    ("startup_code", "expected_cause"),
    [
        (
            "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**27,) * 2)",
            "out of memory",
        ),
        ("import os; os.kill(os.getpid(), 9)", "killed by SIGKILL"),
        ("import sys; sys.modules['xllamacpp'] = None", "ModuleNotFoundError"),
    ],
)
def test_a_failed_start_names_its_cause(
    small_models, tmp_path, monkeypatch, startup_code, expected_cause
):
    (tmp_path / "sitecustomize.py").write_text(startup_code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ModelError, match=expected_cause):
        start_llama_server(Settings(**small_models), "key")


def test_a_missing_libgomp_is_named_with_its_package(small_models, tmp_path, monkeypatch):
    # The dynamic loader's own message, since a test cannot remove the system's library.
    (tmp_path / "xllamacpp.py").write_text("import ctypes; ctypes.CDLL('libgomp.so.0')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ModelError, match=r"library libgomp\.so\.0\. Install it \(libgomp1"):
        start_llama_server(Settings(**small_models), "key")


async def test_a_slow_conversion_does_not_cost_the_robot_its_lease(start_cuecard, tmp_path):
    store = (await start_cuecard(worlds_dir=write_home_world(tmp_path))).runtime.store
    lease_data = (await store.get(LeaseRecord.build_key("robot:home"))).data
    (checkpoint := tmp_path / "checkpoint").mkdir()
    (checkpoint / "config.json").write_text('{"model_type": "llama"}')
    # safetensors holds the GIL while it reads, and a FIFO makes that as slow as a large file does.
    os.mkfifo(weights := checkpoint / "model.safetensors")
    settings = Settings(llm_model=str(checkpoint), models_dir=tmp_path / "models")
    with subprocess.Popen(["sh", "-c", f"sleep 3; : > {weights}"]), pytest.raises(ModelError):  # noqa: ASYNC220
        await asyncio.to_thread(fetch_llm, settings)
    entry = await store.get(LeaseRecord.build_key("robot:home"))
    assert entry
    assert entry.data == lease_data
