"""Fixtures that all tests share: isolated settings, real servers and the smallest real models."""

import asyncio
import gc
import os
import signal
import time

import pytest

from cuecard.settings import Settings
from cuecard_audio.service import load_whisper
from cuecard_gateway.model_download import fetch_llm
from cuecard_gateway.model_factory import load_voice
from cuecard_prompt.understanding.embedder import fetch_embedding_model
from cuecard_vision import model_process
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.harness.servers import run_nats_server, run_redis_server
from tests.support.models import SMALL_MODELS

pytest_plugins = ["tests.support.embedded", "tests.support.hosted", "tests.support.faces"]

# A background job ignores SIGINT, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The order of a run. Files of many short tests come last, so that all workers finish together.
SLOW_PATH_PREFIXES = (
    "tests/system/test_load_runs.py",
    "tests/pages/",
    "tests/robot/",
    "tests/system/",
    "tests/vision/",
    "tests/deploy/",
    "tests/cli/",
    "tests/gateway/",
    "tests/hosted/",
    "tests/properties/",
    "tests/web/",
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        matches = [item.nodeid.startswith(prefix) for prefix in SLOW_PATH_PREFIXES]
        return [*matches, True].index(True)

    items.sort(key=get_rank)


def pytest_collection_finish():
    gc.freeze()  # Scanning the imported modules would add 0.3 s to every full collection.


@pytest.fixture(scope="session", autouse=True)
def isolated_settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(Settings.model_config, "env_file", None)
        patch.setattr(model_process, "NICENESS", 0)  # Or parallel tests would starve it of CPU.
        for name in set(os.environ) - {"CUECARD_TEST_DATA", "CUECARD_MODELS_DIR"}:
            if name.startswith(("CUECARD_", "OPENAI_")):
                patch.delenv(name)
        yield


@pytest.fixture
async def no_leaked_tasks():
    tasks_before = asyncio.all_tasks()
    yield
    leaked_tasks = asyncio.all_tasks() - tasks_before - {asyncio.current_task()}
    if leaked_tasks:
        _, leaked_tasks = await asyncio.wait(leaked_tasks, timeout=2)
    assert not leaked_tasks


@pytest.fixture
def step_clock(monkeypatch):
    """Return a function that steps this process's wall clock by a number of seconds."""
    offsets, get_time_ns = [], time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: get_time_ns() + round(sum(offsets) * 1e9))
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    return offsets.append


@pytest.fixture
def nats_url(tmp_path):
    with run_nats_server(tmp_path) as url:
        yield url


@pytest.fixture
def redis_url(tmp_path):
    with run_redis_server(tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def data():
    return get_data_directory() or pytest.skip(MISSING_DATA_MESSAGE)


@pytest.fixture(scope="session")
def whisper():
    return load_whisper(Settings(**SMALL_MODELS))


@pytest.fixture(scope="session")
def piper():
    """Load Piper without noise, which occasionally produces a word that Whisper misses."""
    voice = load_voice(Settings(**SMALL_MODELS))
    config = voice._voice.config
    config.noise_scale = config.noise_w_scale = 0
    return voice


@pytest.fixture(scope="session")
def small_models(whisper, piper):
    """Download the smallest real models, and return the settings that select them."""
    fetch_llm(Settings(**SMALL_MODELS))
    fetch_embedding_model(Settings())
    return SMALL_MODELS


@pytest.fixture(scope="session")
def speech(piper):
    """Return about two seconds of speech as PCM, for tests where the words do not matter."""
    return asyncio.run(piper.synthesize("I was wondering where all the money went")).pcm
