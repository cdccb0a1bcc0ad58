"""The health checks that `gateway`, `audio`, `vision` and `robot` supply."""

import asyncio
import multiprocessing
import os
import re
import signal
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from cuecard.errors import ModelError
from cuecard.inference import model_cache, server_health
from cuecard.messages.tools import ChatMessage
from cuecard.runtime.context import open_runtime
from cuecard.settings import Settings
from cuecard_audio import service as audio
from cuecard_gateway import service as gateway
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.model_factory import open_llm
from cuecard_robot import service as robot
from cuecard_vision import model_process
from cuecard_vision import service as vision
from cuecard_vision.model_download import DETECTOR_FILE, SFACE
from testkit.harness.processes import find_free_port
from tests.support.health import get_failures, wait_for_failures
from tests.support.model_server import PRIVATE_WORD, serve_model
from tests.support.robots import write_home_world
from tests.support.rosbridge import serve_rosbridge


@pytest.fixture
def start_service(enter_context, tmp_path, monkeypatch):
    """Return a function that starts one service and returns its health checks."""
    monkeypatch.setattr(server_health, "PING_INTERVAL_SECONDS", 0.05)

    async def start_service(service, **settings):
        runtime = await enter_context(
            open_runtime(Settings(data_dir=tmp_path / "data", **settings))
        )
        return (await enter_context(service.serve(runtime))).health_checks

    return start_service


async def test_a_stopped_server_is_named_without_any_turn_until_it_is_back(start_service):
    async with serve_model() as server:
        checks = [
            *await start_service(gateway, llm_url=server.url, tts_url=server.url, tts_model="a"),
            *await start_service(audio, stt_url=server.url),
        ]
        assert await get_failures(checks) == {}
    await wait_for_failures(checks, ["language model", "voice server", "transcription server"])
    assert server.url in (await get_failures(checks))["language model"]
    async with serve_model(urlsplit(server.url).port) as restarted:
        await wait_for_failures(checks, [])
    assert restarted.post_count == 0


@pytest.mark.parametrize(("status", "expected_names"), [(500, ["language model"]), (400, [])])
async def test_a_failed_request_fails_the_check_unless_its_input_was_invalid(
    enter_context, status, expected_names
):
    async def request_reply():
        with suppress(ModelError):
            [
                _
                async for _ in llm.stream_reply(
                    [ChatMessage(role="user", content="Hi")], SlotHandle()
                )
            ]

    server, checks = await enter_context(serve_model()), []
    async with open_llm(Settings(llm_url=server.url), add_check=checks.append) as llm:
        server.failure = status
        await request_reply()
        assert list(failures := await get_failures(checks)) == expected_names
        assert PRIVATE_WORD not in str(failures)
        server.failure = None
        await request_reply()
        assert await get_failures(checks) == {}


@pytest.mark.looptime
async def test_a_recorded_failure_expires_without_another_request():
    (health := server_health.ServerHealth()).record_failure(ModelError("HTTP 500"))
    await asyncio.sleep(59)
    with pytest.raises(ModelError, match="HTTP 500"):
        await health.check()
    await asyncio.sleep(2)
    await health.check()


async def test_a_hosted_backend_that_is_down_fails_a_required_check(openai, start_service):
    (check,) = await start_service(gateway, **openai.settings)
    openai.is_down = True
    assert "HTTP 503" in (await wait_for_failures([check], ["hosted backend"]))["hosted backend"]
    assert check.is_required
    assert openai.handshake_count == 0


async def test_with_failover_only_the_loss_of_both_backends_is_required(openai, start_service):
    async with serve_model() as server:
        cascade_settings = {"llm_url": server.url, "tts_url": server.url, "tts_model": "a"}
        checks = await start_service(gateway, failover=True, **cascade_settings, **openai.settings)
        openai.is_down = True
        await wait_for_failures(checks, ["hosted backend"])
    await wait_for_failures(
        checks, ["hosted backend", "language model", "voice server", "failover"]
    )
    assert [check.name for check in checks if check.is_required] == ["failover"]


async def test_a_missing_face_model_is_named_after_one_download(
    start_service, tmp_path, monkeypatch
):
    repositories = []

    def fail_download(repository, _):
        repositories.append(repository)
        raise OSError("offline")

    monkeypatch.setattr(model_cache, "download_snapshot", fail_download)
    checks = await start_service(vision, models_dir=tmp_path / "models")
    await wait_for_failures(checks, ["face model"])
    assert "offline" in (await get_failures(checks))["face model"]
    assert len(repositories) == 1
    assert not checks[0].is_required


async def test_an_unloadable_face_model_is_named_before_any_frame(start_service, tmp_path):
    for name in (DETECTOR_FILE, *SFACE.files):
        (tmp_path / name).write_text("Not a model")
    checks = await start_service(vision, face_model=str(tmp_path))
    assert "Cannot load" in (await wait_for_failures(checks, ["face model"]))["face model"]


async def test_verifying_a_model_leaves_no_process():
    processes_before = multiprocessing.active_children()
    await model_process.ModelProcess(os.getpid).verify_model(int)
    assert multiprocessing.active_children() == processes_before


async def test_a_hung_vision_process_is_replaced(monkeypatch):
    monkeypatch.setattr(model_process, "STALL_TIMEOUT_SECONDS", 0.5)
    worker = model_process.ModelProcess(os.getpid)
    os.kill(hung_pid := await worker.run(int), signal.SIGSTOP)
    try:
        with pytest.raises(ModelError, match="hung"):
            await asyncio.wait_for(worker.run(int), 20)
        with pytest.raises(ModelError, match="hung"):
            await worker.check_health()
        assert await worker.run(int) != hung_pid
        await worker.check_health()
    finally:
        for process in multiprocessing.active_children():
            if process.pid == hung_pid:
                process.kill()
        await worker.aclose()


async def test_an_unreachable_robot_is_reported_until_it_connects(start_service, tmp_path):
    port, file = find_free_port(), write_home_world(tmp_path) / "home.world.yaml"
    file.write_text(re.sub("simulator: .*", f"nav2: ws://127.0.0.1:{port}", file.read_text()))
    (check,) = await start_service(robot, worlds_dir=file.parent)
    assert "not connected" in (await get_failures([check]))["driver of home"]
    assert not check.is_required
    async with serve_rosbridge(port=port):
        await wait_for_failures([check], [])
