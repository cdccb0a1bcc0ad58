"""Runs `cuecard doctor`, which tests each configured dependency and downloads nothing."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from cuecard.bus.nats import NatsBus
from cuecard.errors import CuecardError
from cuecard.inference import model_cache
from cuecard.messages.scenario_changes import ScenarioChange
from cuecard.observability.logging import configure_logging
from cuecard.runtime.context import open_store
from cuecard.settings import Settings, load_settings
from cuecard_cli.client.connections import NoServerError, send_rest_request
from cuecard_cli.commands.doctor.model_checks import DiagnosticCheck, list_model_server_checks
from cuecard_cli.commands.doctor.speed_check import check_built_in_llm_speed
from cuecard_cli.commands.models import ModelRequirement, list_required_models
from cuecard_cli.output import print_result
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.understanding.safety_classifier import load_safety_classifier
from cuecard_tools.config import read_tools_file
from cuecard_vision.faces.pipeline import FacePipeline
from cuecard_vision.model_download import find_face_model
from cuecard_web.static_files import find_avatar_problem


def run_checks(*, as_json: bool) -> None:
    settings, is_healthy = load_settings(), True
    configure_logging(settings.model_copy(update={"log_level": "error"}))
    for name, check, hint in _list_checks(settings):
        try:
            detail, is_ok = asyncio.run(check(settings)), True
        except CuecardError as error:
            detail, is_ok, is_healthy = f"{str(error).rstrip('.')}. {hint}".strip(), False, False
        line = f"{'ok  ' if is_ok else 'FAIL'}  {name:<10} {detail}"
        print_result(line, {"check": name, "ok": is_ok, "detail": detail}, as_json=as_json)
    if not is_healthy:
        sys.exit(1)


def _list_checks(settings: Settings) -> Iterator[tuple[str, DiagnosticCheck, str]]:
    """Yield each check's name, its function, and the hint to show if it fails."""
    yield "scenarios", _check_scenarios, "`cuecard scenario check FILE` checks one file."
    if settings.tools_file:
        yield "tools", _check_tools, "Fix that, or correct CUECARD_TOOLS_FILE."
    for model in list_required_models(settings):
        yield model.role, partial(_check_model, model), ""
    yield from list_model_server_checks(settings)
    if settings.avatar:
        yield "avatar", _check_avatar, ""
    if settings.nats_url:
        yield "nats", _check_nats, "Start `nats-server -js`, or correct CUECARD_NATS_URL."
    variable_name = "CUECARD_REDIS_URL" if settings.redis_url else "CUECARD_DATA_DIR"
    yield "store", _check_store, f"Fix that, or correct {variable_name}."
    yield "server", _check_server, ""


async def _check_scenarios(settings: Settings) -> str:
    registry = ScenarioRegistry(settings)
    await registry.refresh()
    if registry.problems:
        raise CuecardError("; ".join(registry.problems))
    registry.require_scenario(registry.default_name)
    return f"{len(registry.build_listing().scenarios)} scenarios"


async def _check_tools(settings: Settings) -> str:
    config = read_tools_file(settings)
    with suppress(NoServerError):
        if problems := send_rest_request(settings, "tools")["problems"]:
            raise CuecardError("; ".join(problems))
    return f"{len(config.mcp)} MCP servers and {len(config.http)} HTTP endpoints"


async def _check_model(model: ModelRequirement, settings: Settings) -> str:
    cache_path = model_cache.get_cache_path(settings.models_dir, model.name)
    if not (model_cache.find_local_path(model.name) or cache_path.exists()):
        message = f"{model.name} is not fetched yet. Run `cuecard models pull`"
        if model.degradation_notice:
            return f"{message}, or name a directory. {model.degradation_notice}"
        raise CuecardError(message)
    if model.role == "embedding":
        load_safety_classifier(settings)
    if model.role == "face":
        face_model = find_face_model(model.fetch(settings))
        FacePipeline(face_model)
        return f"{face_model.embedder.name} from {model.name}"
    if model.role == "llm":
        return f"{model.name}: {await check_built_in_llm_speed(settings)}"
    return model.name


async def _check_avatar(settings: Settings) -> str:
    if problem := find_avatar_problem(settings):
        raise CuecardError(problem)
    return str(settings.avatar)


async def _check_nats(settings: Settings) -> str:
    assert settings.nats_url
    async with NatsBus.open(settings.nats_url.get_secret_value(), settings.ca_file) as bus:
        await bus.create_log(ScenarioChange.topic)
    return "connected, with JetStream"


async def _check_store(settings: Settings) -> str:
    async with open_store(settings) as store:
        await store.check_health(is_thorough=True)
    return "Redis accepts writes" if settings.redis_url else f"SQLite in {settings.data_dir}"


async def _check_server(settings: Settings) -> str:
    try:
        health = send_rest_request(settings, "health")
    except NoServerError:
        return f"none is running at {settings.url}; `cuecard up` starts one"
    replica_problems = (
        problem for replica in health["replicas"] or () for problem in replica["problems"]
    )
    problems = [
        problem for problem in (*health["problems"], *replica_problems) if problem["is_required"]
    ]
    if causes := {f"{problem['check']}: {problem['cause']}" for problem in problems}:
        raise CuecardError(f"{settings.url} is not ready. {'; '.join(sorted(causes))}")
    return f"{settings.url} has {len(send_rest_request(settings, 'sessions'))} live sessions"
