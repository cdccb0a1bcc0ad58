"""The REST API for the scenario registry, and for the tools that scenarios can use."""

from fastapi import APIRouter, Request, Response

from cuecard.bus.rpc import send_request
from cuecard.errors import InvalidArgumentError
from cuecard.ids import Id
from cuecard.messages.scenario_registry import (
    GetScenario,
    GetScenarioSource,
    GetScenarioVersion,
    ListScenarios,
    ListScenarioVersions,
    ListWithdrawnScenarios,
    ScenarioList,
    ScenarioSourceText,
    ScenarioValidationResult,
    ScenarioVersion,
    ScenarioVersionText,
    StoreScenario,
    ValidateScenario,
    WithdrawScenario,
)
from cuecard.messages.tools import ListTools, ToolCatalog
from cuecard.schema.scenario import Scenario
from cuecard_web.api.dependencies import MessageBus
from cuecard_web.api.preconditions import RequestPrecondition, set_entity_tag

_YAML_BODY_SCHEMA = {
    "requestBody": {"content": {"application/yaml": {"schema": {"type": "string"}}}}
}

router = APIRouter(prefix="/v1")


@router.get("/scenarios")
async def list_scenarios(bus: MessageBus) -> ScenarioList:
    return await send_request(bus, ListScenarios())


@router.get("/scenarios/{name}", response_model_exclude_defaults=True)
async def describe_scenario(bus: MessageBus, name: Id) -> Scenario:
    return (await send_request(bus, GetScenario(name=name))).scenario


@router.put("/scenarios/{name}", openapi_extra=_YAML_BODY_SCHEMA)
async def store_scenario(
    bus: MessageBus,
    name: Id,
    request: Request,
    precondition: RequestPrecondition,
    response: Response,
) -> ScenarioVersion:
    """Validate a YAML or JSON scenario, and store it as the active version."""
    text = await _read_body_text(request)
    stored = await send_request(bus, StoreScenario(name=name, text=text, precondition=precondition))
    set_entity_tag(response, stored.version)
    return stored


@router.post(
    "/scenario-checks", openapi_extra=_YAML_BODY_SCHEMA, response_model_exclude_defaults=True
)
async def check_scenario(bus: MessageBus, request: Request) -> ScenarioValidationResult:
    """Return a scenario as JSON, or its first validation error. Nothing is stored."""
    return await send_request(bus, ValidateScenario(text=await _read_body_text(request)))


@router.get("/scenarios/{name}/source")
async def fetch_source(bus: MessageBus, name: Id, response: Response) -> ScenarioSourceText:
    source = await send_request(bus, GetScenarioSource(name=name))
    set_entity_tag(response, source.version)
    return source


@router.delete("/scenarios/{name}", status_code=204)
async def withdraw_scenario(bus: MessageBus, name: Id) -> None:
    """Deactivate a stored scenario. Its versions are retained."""
    await send_request(bus, WithdrawScenario(name=name))


@router.get("/withdrawn-scenarios")
async def list_withdrawn_scenarios(bus: MessageBus) -> list[Id]:
    """List the scenarios that have stored versions but no active one."""
    return (await send_request(bus, ListWithdrawnScenarios())).names


@router.get("/scenarios/{name}/versions")
async def list_versions(bus: MessageBus, name: Id) -> list[ScenarioVersion]:
    return (await send_request(bus, ListScenarioVersions(name=name))).versions


@router.get("/scenarios/{name}/versions/{version}")
async def fetch_version(bus: MessageBus, name: Id, version: int) -> ScenarioVersionText:
    return await send_request(bus, GetScenarioVersion(name=name, version=version))


@router.get("/tools")
async def list_tools(bus: MessageBus) -> ToolCatalog:
    return await send_request(bus, ListTools())


async def _read_body_text(request: Request) -> str:
    try:
        return (await request.body()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgumentError("Save the scenario as UTF-8, and send it again") from None
