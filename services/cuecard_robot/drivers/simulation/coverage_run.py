"""Covers a whole map in the simulator, without real-time pacing."""

import asyncio
from itertools import pairwise

from pydantic import BaseModel

from cuecard.messages.robot import CoveragePatternKind
from cuecard_robot.coverage.planner import RobotGeometry, convert_to_metric
from cuecard_robot.drivers.protocol import Pose
from cuecard_robot.drivers.simulation.driver import SimulatedDriver, SimulatorOptions
from cuecard_robot.navigation.navigator import Navigator
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid, Point
from cuecard_robot.navigation.path_planner import Costmap


class CoverageRunResult(BaseModel):
    """The metrics of a simulated run, measured from the robot's true trajectory."""

    coverage: float
    """The fraction of the planned cells that the tool passed over."""
    length: float
    seconds: float
    replans: int
    collided: bool
    gave_up: bool


def simulate_coverage(
    grid: OccupancyGrid,
    start: Point,
    geometry: RobotGeometry,
    options: SimulatorOptions,
    pattern: CoveragePatternKind | None = None,
) -> CoverageRunResult:
    grid, geometry = convert_to_metric(grid, geometry)
    pose = Pose(complex(*grid.to_point(*grid.to_pixel(*start))), 1)
    driver = SimulatedDriver(grid, geometry.radius, pose, options)
    navigator = Navigator(driver, Costmap(grid, geometry))
    result = asyncio.run(navigator.cover_area(None, pattern))
    return CoverageRunResult(
        coverage=round(result.coverage, 4),
        length=round(
            sum(abs(current - previous) for previous, current in pairwise(driver.trajectory)), 2
        ),
        seconds=round(driver.simulator.elapsed_seconds, 1),
        replans=navigator.replan_count,
        collided=driver.simulator.collided,
        gave_up=result.gave_up,
    )
