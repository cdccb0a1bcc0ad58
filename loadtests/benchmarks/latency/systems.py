"""Starts the systems under test, each with its own LLM server."""

import json
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from cuecard.settings import Settings
from cuecard_audio.stt.model_download import fetch_whisper
from cuecard_gateway.model_download import fetch_voice
from cuecard_prompt.context.builder import build_agent_layer
from cuecard_prompt.scenarios.directory_source import load_bundled_agent, load_bundled_scenarios
from testkit.harness.cluster import CUECARD_COMMAND, run_cluster
from testkit.harness.processes import (
    ChildProcess,
    build_environment,
    find_free_port,
    is_port_open,
    is_url_ready,
    run_child_process,
)

REPLY_TOKENS = 24
DEFAULT_SCENARIO = "free-conversation"
SYSTEM_PROMPT = (
    f"{build_agent_layer(load_bundled_agent())}\n\n"
    f"{load_bundled_scenarios()[DEFAULT_SCENARIO].instructions}"
)
SOURCE_DIRECTORIES = ("shared", "services", "cli", "scenarios")
# The peers do not pin a slot. With only one, each request finds its conversation's KV cache.
SINGLE_SLOT_SETTINGS = {"llm_slots": 1}


@dataclass(frozen=True)
class System:
    """A running system under test."""

    name: str
    is_peer: bool
    url: str
    log_directory: Path
    llm_processes: set[psutil.Process]
    processes: set[psutil.Process]
    """All of its processes, including `llm_processes`."""


def get_model_settings() -> dict[str, Any]:
    """Return the model settings that the environment overrides."""
    names = {"stt_model", "llm_model", "llm_temperature", "tts_voice", "threads"}
    return Settings().model_dump(include=names, exclude_unset=True)


def build_checkout_command(checkout: Path) -> list[str]:
    """Return the `cuecard` command of another checkout, which uses this one's dependencies."""
    python_path = os.pathsep.join(str(checkout.resolve() / name) for name in SOURCE_DIRECTORIES)
    return ["env", f"PYTHONPATH={python_path}", *CUECARD_COMMAND]


@contextmanager
def run_llm(
    log_directory: Path, settings: dict[str, Any], command: Sequence[str] = CUECARD_COMMAND
) -> Iterator[dict[str, Any]]:
    """Run an LLM server, and yield `settings` together with those that select the server."""
    port = find_free_port()
    settings = settings | {"llm_api_key": secrets.token_urlsafe(), "reply_tokens": REPLY_TOKENS}
    llm_url = f"http://127.0.0.1:{port}/v1"
    with run_child_process(
        [*command, "models", "serve", "--port", port],
        log_directory / "llm.log",
        build_environment(settings),
    ) as llm:
        llm.wait_until(lambda: is_url_ready(f"{llm_url}/health"))
        yield settings | {"llm_url": llm_url}


@contextmanager
def run_peer(
    name: str,
    python: Path,
    log_directory: Path,
    llm_settings: dict[str, Any],
    session_count: int = 1,
    **overrides: object,
) -> Iterator[tuple[ChildProcess, list[str]]]:
    """Run one process of the peer `name`, and yield it with one URL per session."""
    settings, ports = Settings(**llm_settings), [find_free_port() for _ in range(session_count)]
    config = {
        "ports": ports,
        "llm_url": settings.llm_url,
        "llm_key": llm_settings.get("llm_api_key", "unused"),
        "prompt": SYSTEM_PROMPT,
        "reply_tokens": REPLY_TOKENS,
        "temperature": settings.llm_temperature,
    }
    config |= overrides or {
        "stt": str(fetch_whisper(settings)),
        "voice": str(fetch_voice(settings)),
    }
    command = [python.absolute(), "-m", f"{__package__}.{name}_server", json.dumps(config)]
    env = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[3]),
        "OMP_NUM_THREADS": str(settings.threads),
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    with run_child_process(command, log_directory / f"{name}.log", env) as peer:
        peer.wait_until(lambda: all(map(is_port_open, ports)))
        yield peer, [f"http://127.0.0.1:{port}" for port in ports]


@contextmanager
def run_system(
    name: str,
    output_directory: Path,
    settings: dict[str, Any],
    *,
    command: Sequence[str] = CUECARD_COMMAND,
    peer_python: Path | None = None,
) -> Iterator[System]:
    """Run an LLM server with `command`, and a Cuecard cluster or, given `peer_python`, a peer."""
    existing_processes = set(psutil.Process().children(recursive=True))

    def find_new_processes() -> set[psutil.Process]:
        return set(psutil.Process().children(recursive=True)) - existing_processes

    (directory := output_directory / name).mkdir()
    with ExitStack() as stack:
        settings = stack.enter_context(run_llm(directory, settings, command))
        llm_processes = find_new_processes()
        if peer_python:
            _, (url,) = stack.enter_context(run_peer(name, peer_python, directory, settings))
        else:
            cluster = run_cluster(directory, settings, serve_command=[*command, "serve"])
            url = stack.enter_context(cluster).url
        yield System(
            name, peer_python is not None, url, directory, llm_processes, find_new_processes()
        )
