"""The Typer declarations of the `cuecard robot` commands."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, FileText, Option, Typer

from cuecard_cli.output import JsonOption, print_notice, print_result

robot_app = Typer(help="Give a robot a task, stop it, or plan a floor.", no_args_is_help=True)


class PatternName(StrEnum):
    """The values of `--pattern`."""

    LAWNMOWER = "lawnmower"
    SPIRAL = "spiral"
    SQUARES = "squares"
    WALLS_FIRST = "walls-first"


class FollowerName(StrEnum):
    """The values of `--follower`."""

    TURN_AND_DRIVE = "turn-and-drive"
    PURSUIT = "pursuit"


class PlannerName(StrEnum):
    """The values of `--planner`."""

    GOALS = "goals"
    JSON = "json"
    SAYCAN = "saycan"
    CODE = "code"


RobotOption = Annotated[str | None, Option(metavar="NAME", help="By default, CUECARD_ROBOT.")]


@robot_app.command("do")
def run_task(
    text: Annotated[str | None, Argument(help="What you want, in your own words.")] = None,
    planner: Annotated[PlannerName, Option(case_sensitive=False)] = PlannerName.GOALS,
    dry_run: Annotated[bool, Option("--dry-run", help="Plan and check; do not move.")] = False,
    plan: Annotated[
        FileText | None,
        Option(encoding="utf-8-sig", errors="replace", help="Your own, in a .json or .py file."),
    ] = None,
    robot: RobotOption = None,
    json: JsonOption = False,
) -> None:
    """Plan a task, check it and carry it out. Ctrl-C stops the robot."""
    from cuecard_cli.commands.robot.remote import RobotRestClient

    if (text is None) == (plan is None):
        raise BadParameter("give either TEXT or --plan")
    request = {"text": text or "", "planner": planner.value}
    if plan:
        request = {"code" if plan.name.lower().endswith(".py") else "plan": plan.read(2**16)}
    RobotRestClient(robot, as_json=json).run_task(request, dry_run=dry_run)


@robot_app.command("stop")
def stop_robot(robot: RobotOption = None, json: JsonOption = False) -> None:
    """Stop the robot. It stays so until it is reset."""
    from cuecard_cli.commands.robot.remote import RobotRestClient

    RobotRestClient(robot, as_json=json).stop_robot()


@robot_app.command("reset")
def reset_robot(
    world: Annotated[
        bool, Option("--world", help="Things are back where the world file has them.")
    ] = False,
    robot: RobotOption = None,
    json: JsonOption = False,
) -> None:
    """Lift a stop. Nothing moves until there is a new task."""
    from cuecard_cli.commands.robot.remote import RobotRestClient

    RobotRestClient(robot, as_json=json).reset_robot(world=world)


@robot_app.command("cover")
def cover_map(
    file: Annotated[Path, Argument(metavar="MAP", help="A ROS map's .yaml, or a Moving AI .map.")],
    start: Annotated[
        str, Option(metavar="X,Y", help="Metres on a ROS map; column and row on a grid.")
    ],
    plan_only: Annotated[bool, Option("--plan-only", help="Do not drive it.")] = False,
    pattern: Annotated[
        PatternName | None, Option(case_sensitive=False, help="By default, the shortest path.")
    ] = None,
    follower: Annotated[FollowerName, Option(case_sensitive=False)] = FollowerName.TURN_AND_DRIVE,
    obstacle: Annotated[
        list[str] | None,
        Option(metavar="X,Y", help="Put a bin there, which the map does not show."),
    ] = None,
    radius: Annotated[float, Option(min=0, max=5, help="The robot's, in metres.")] = 0.18,
    tool_width: Annotated[float, Option(min=0.01, max=20, help="In metres.")] = 0.3,
    picture: Annotated[Path | None, Option(metavar="FILE", help="Draw the path, as PNG.")] = None,
    json: JsonOption = False,
) -> None:
    """Plan a path over all the floor that can be reached, and drive it in the simulator."""
    from cuecard.errors import CuecardError
    from cuecard.messages.robot import CoveragePatternKind
    from cuecard_robot.coverage.planner import RobotGeometry, plan_coverage
    from cuecard_robot.coverage.rendering import render_plan
    from cuecard_robot.navigation.occupancy_grid import load_map

    if math.isnan(radius + tool_width):
        raise BadParameter("the radius and the tool's width must be numbers")
    start_position, grid = _parse_position(start, "--start"), load_map(file)
    for warning in grid.warnings:
        print_notice(f"{file}: {warning}")
    geometry = RobotGeometry(radius, tool_width)
    pattern_kind: CoveragePatternKind | None = pattern.value if pattern else None
    plan, decomposition = plan_coverage(grid, start_position, geometry, pattern_kind)
    metrics = plan.model_dump()
    if not plan_only:
        from cuecard_robot.drivers.simulation.coverage_run import simulate_coverage
        from cuecard_robot.drivers.simulation.driver import (
            DEFAULT_OBSTACLE_RADIUS_METERS,
            SimulatorOptions,
        )
        from cuecard_robot.drivers.simulation.physics import Obstacle

        obstacles = [
            Obstacle(
                complex(*_parse_position(position, "--obstacle")), DEFAULT_OBSTACLE_RADIUS_METERS
            )
            for position in obstacle or ()
        ]
        simulation_result = simulate_coverage(
            grid,
            start_position,
            geometry,
            SimulatorOptions(follower.value, obstacles),
            pattern_kind,
        )
        metrics["driven"] = simulation_result.model_dump()
    print_result("", metrics, as_json=True)
    if plan.pockets:
        unit = "square metres" if grid.resolution else "cells"
        print_notice(f"{plan.unreachable_area:g} {unit} cannot be reached; see `pockets`.")
    if picture:
        try:
            render_plan(grid, decomposition, plan).save(picture, "PNG")
        except OSError as error:
            raise CuecardError(f"Cannot write {picture}: {error.strerror}") from None


@robot_app.command("bench")
def run_benchmark(
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="By default, CUECARD_LLM_MODEL.")
    ] = None,
    side: Annotated[list[int] | None, Option(min=2, max=50, help="By default 5, 7 and 11.")] = None,
    episodes: Annotated[int, Option(min=1)] = 10,
    tries: Annotated[int, Option(min=1, help="For a model, in each episode.")] = 3,
    seed: Annotated[int, Option(min=0, help="Of the starts, and the simulator.")] = 0,
    json: JsonOption = False,
) -> None:
    """Have language models plan coverage by themselves, beside the planner."""
    import asyncio

    from cuecard.observability.logging import configure_logging
    from cuecard.settings import load_settings
    from cuecard_cli.commands.robot import benchmark

    configure_logging((settings := load_settings()).model_copy(update={"log_level": "error"}))
    options = benchmark.BenchmarkOptions(side or (5, 7, 11), episodes, tries, seed)
    asyncio.run(
        benchmark.run_benchmark(model or [settings.llm_model], options, settings, as_json=json)
    )


def _parse_position(text: str, option: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.strip("()[] ").split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise BadParameter("give two numbers, as in 3,0", param_hint=option)
    return x, y
