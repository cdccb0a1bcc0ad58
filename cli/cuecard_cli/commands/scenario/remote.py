"""Lists, stores and switches a server's scenarios, importing the engine only when needed."""

import asyncio
from pathlib import Path

from cuecard.errors import InvalidArgumentError
from cuecard.messages.scenario_changes import ALL_SESSIONS
from cuecard.messages.scenario_registry import ScenarioList
from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings, load_settings
from cuecard_cli.client.connections import NoServerError, send_rest_request
from cuecard_cli.output import print_notice, print_result


def list_scenarios(*, as_json: bool) -> None:
    settings = load_settings()
    try:
        listing = ScenarioList.model_validate(send_rest_request(settings, "scenarios"))
    except NoServerError:
        print_notice(f"No server answers at {settings.url}; these are this machine's scenarios.")
        listing = _list_local_scenarios(settings)
    for entry in listing.scenarios:
        is_default = entry.name == listing.default
        details = (
            entry.source,
            entry.version and f"version {entry.version}",
            entry.hides and f"over {' and '.join(entry.hides)}",
            is_default and "the default",
        )
        line = f"{entry.name:<28} {', '.join(str(detail) for detail in details if detail)}"
        print_result(line, entry.model_dump() | {"default": is_default}, as_json=as_json)
    for problem in listing.problems:
        print_notice(f"Not loaded: {problem}")


def store_scenario(file: Path, *, as_json: bool) -> None:
    settings = load_settings()
    name = _read_scenario(file, settings).name
    stored = send_rest_request(settings, f"scenarios/{name}", file.read_bytes(), "PUT")
    print_result(
        f"{name} is at version {stored['version']}", {"name": name, **stored}, as_json=as_json
    )


def change_scenario(
    name: str | None,
    assignments: list[str],
    target: dict[str, str | None],
    *,
    restart: bool = False,
    as_json: bool,
) -> None:
    settings = load_settings()
    scenario: object = name
    if name and Path(name).suffix:  # No scenario's name has a dot.
        scenario = _read_scenario(Path(name), settings).model_dump(exclude_defaults=True)
    if malformed := [assignment for assignment in assignments if "=" not in assignment]:
        raise InvalidArgumentError(f"Write a variable as NAME=VALUE, not '{malformed[0]}'")
    selectors = {kind: value for kind, value in target.items() if value is not None}
    body = {
        "scenario": scenario,
        "variables": dict(assignment.split("=", 1) for assignment in assignments),
        "restart": restart,
        **(selectors or {"session": ALL_SESSIONS}),
    }
    response = send_rest_request(settings, "scenario-changes", body)
    session_count = len(response["sessions"])
    sessions = f"{session_count} session{'' if session_count == 1 else 's'}"
    line = f"Switched {sessions} to {response['scenario']}" if name else f"Set in {sessions}"
    print_result(line, response, as_json=as_json)


def _read_scenario(file: Path, settings: Settings) -> Scenario:
    from cuecard_cli.commands.scenario.offline import read_scenario

    return read_scenario(file, settings)


def _list_local_scenarios(settings: Settings) -> ScenarioList:
    from cuecard_prompt.scenarios.registry import ScenarioRegistry

    registry = ScenarioRegistry(settings)
    asyncio.run(registry.refresh())
    return registry.build_listing()
