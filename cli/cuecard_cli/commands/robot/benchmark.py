"""Runs `cuecard robot bench`, which compares LLMs with the coverage planner on empty grids."""

import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from random import Random
from statistics import mean

import numpy as np

from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_cli.output import print_result
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.model_factory import open_llm
from cuecard_robot.coverage.decomposition import Pixel
from cuecard_robot.coverage.llm_baseline import ChatFunction, evaluate_waypoints, generate_waypoints
from cuecard_robot.coverage.planner import RobotGeometry, plan_coverage
from cuecard_robot.drivers.protocol import Pose
from cuecard_robot.drivers.simulation.driver import SimulatedDriver, SimulatorOptions
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid

TEMPERATURE = 0.6
MAX_REPLY_TOKENS = 240
COLUMNS = ("planner", "map", "success", "CPL", "PL", "CR", "T", "Ti", "Td")


@dataclass(frozen=True)
class BenchmarkOptions:
    """The benchmark's parameters. `seed` gives each planner the same random start cells."""

    map_sizes: Sequence[int]
    episode_count: int
    max_attempts: int
    seed: int


async def run_benchmark(
    models: Sequence[str], options: BenchmarkOptions, settings: Settings, *, as_json: bool
) -> None:
    if not as_json:
        print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    await _print_rows("algorithm", None, options, as_json=as_json)
    for name in models:
        overrides = {
            "llm_model": name,
            "llm_temperature": TEMPERATURE,
            "reply_tokens": MAX_REPLY_TOKENS,
        }
        async with open_llm(settings.model_copy(update=overrides)) as llm:
            slot = SlotHandle()

            async def complete_chat(messages: Sequence[ChatMessage]) -> str:
                tokens = llm.stream_reply(messages, slot, recap_exchange_count=len(messages))  # noqa: B023
                async with aclosing(tokens):
                    return "".join([token async for token in tokens])

            await _print_rows(name, complete_chat, options, as_json=as_json)


async def _print_rows(
    name: str, model: ChatFunction | None, options: BenchmarkOptions, *, as_json: bool
) -> None:
    for map_size in options.map_sizes:
        random = Random(f"{options.seed}:{map_size}")
        starts = [
            (random.randrange(map_size), random.randrange(map_size))
            for _ in range(options.episode_count)
        ]
        episodes = [await _run_episode(model, map_size, start, options) for start in starts]
        means = [round(mean(values), 2) for values in zip(*episodes, strict=True)]
        row = dict(zip(COLUMNS, (name, f"{map_size} x {map_size}", *means), strict=True))
        print_result(f"| {' | '.join(map(str, row.values()))} |", row, as_json=as_json)


async def _run_episode(
    model: ChatFunction | None, map_size: int, start: Pixel, options: BenchmarkOptions
) -> list[float]:
    """Return one episode's metrics. A rejected plan is also driven, as far as it is valid."""
    free_cells, geometry, started_at = (
        np.ones((map_size, map_size), bool),
        RobotGeometry(),
        time.perf_counter(),
    )
    if model:
        score = await generate_waypoints(model, map_size, start, options.max_attempts)
    else:
        waypoints = plan_coverage(OccupancyGrid(free_cells), start, geometry)[0].waypoints
        score = evaluate_waypoints("|".join(f"{x},{y}" for x, y in waypoints), map_size, start)
    planning_seconds = time.perf_counter() - started_at
    pose, simulator_options = Pose(complex(*start), 1), SimulatorOptions(seed=options.seed)
    driver = SimulatedDriver(OccupancyGrid(free_cells), geometry.radius, pose, simulator_options)
    for waypoint in score.waypoints:
        await driver.drive_to(complex(*waypoint))
    durations = [
        planning_seconds + driver.simulator.elapsed_seconds,
        planning_seconds,
        driver.simulator.elapsed_seconds,
    ]
    return [
        100 * (score.rejection_reason is None),
        score.cpl,
        score.move_count,
        100 * score.coverage,
        *durations,
    ]
