"""The Typer declarations of the `cuecard scenario` commands."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from cuecard_cli.output import JsonOption

scenario_app = Typer(help="Write, test and switch scenarios.", no_args_is_help=True)

SessionOption = Annotated[str | None, Option(metavar="ID", help="Only this session.")]
UserOption = Annotated[str | None, Option(metavar="ID", help="Only this user's sessions.")]
DeviceOption = Annotated[str | None, Option(metavar="NAME", help="Only this kiosk.")]
GroupOption = Annotated[str | None, Option(metavar="NAME", help="Only this kiosk group.")]


@scenario_app.command("list")
def list_scenarios(json: JsonOption = False) -> None:
    """List the server's scenarios, or this machine's if no server is running."""
    from cuecard_cli.commands.scenario import remote

    remote.list_scenarios(as_json=json)


@scenario_app.command("check")
def check_files(
    files: Annotated[list[Path], Argument(metavar="FILE...")], json: JsonOption = False
) -> None:
    """Check scenarios, their tests or an agent.yaml."""
    from cuecard_cli.commands.scenario import offline

    offline.check_files(files, as_json=json)


@scenario_app.command("test")
def run_tests(
    paths: Annotated[
        list[Path] | None, Argument(help="By default CUECARD_SCENARIOS_DIR, or the bundled ones.")
    ] = None,
    show: Annotated[bool, Option("--show", help="Print every conversation.")] = False,
    json: JsonOption = False,
) -> None:
    """Run the scripted conversations in NAME.test.yaml."""
    from cuecard_cli.commands.scenario import offline

    offline.run_tests(paths or [], show=show, as_json=json)


@scenario_app.command("store")
def store_scenario(file: Path, json: JsonOption = False) -> None:
    """Store a scenario on the server, as its newest version."""
    from cuecard_cli.commands.scenario import remote

    remote.store_scenario(file, as_json=json)


@scenario_app.command("switch")
def switch_scenario(
    name: Annotated[str, Argument(help="A scenario's name, or its file.")],
    variables: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")] = None,
    restart: Annotated[bool, Option("--restart", help="Ignore saved progress.")] = False,
    session: SessionOption = None,
    user: UserOption = None,
    device: DeviceOption = None,
    group: GroupOption = None,
    json: JsonOption = False,
) -> None:
    """Switch live sessions to a scenario. The default target is all of them."""
    from cuecard_cli.commands.scenario import remote

    target = {"session": session, "user": user, "device": device, "group": group}
    remote.change_scenario(name, variables or [], target, restart=restart, as_json=json)


@scenario_app.command("set")
def set_variables(
    variables: Annotated[list[str], Argument(metavar="NAME=VALUE...")],
    session: SessionOption = None,
    user: UserOption = None,
    device: DeviceOption = None,
    group: GroupOption = None,
    json: JsonOption = False,
) -> None:
    """Set variables in live sessions. The default target is all of them."""
    from cuecard_cli.commands.scenario import remote

    target = {"session": session, "user": user, "device": device, "group": group}
    remote.change_scenario(None, variables, target, as_json=json)


@scenario_app.command("schema")
def print_schema(
    kind: Annotated[
        Literal["scenario", "agent", "test", "tools", "world"], Argument()
    ] = "scenario",
) -> None:
    """Print a JSON Schema, for an editor."""
    from cuecard_cli.commands.scenario.schemas import render_json_schema

    print(render_json_schema(kind), end="")
