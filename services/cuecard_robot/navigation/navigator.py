"""Drives to a point or covers an area, and replans whenever an obstacle blocks the route."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cuecard.errors import UnavailableError
from cuecard.messages.robot import CoveragePatternKind
from cuecard_robot.coverage.decomposition import Decomposition
from cuecard_robot.coverage.patterns import build_pattern_walk
from cuecard_robot.coverage.planner import find_best_walk, remove_collinear_points
from cuecard_robot.drivers.protocol import BlockedError, Driver
from cuecard_robot.drivers.simulation.physics import PointArray
from cuecard_robot.errors import NoPathError
from cuecard_robot.navigation.occupancy_grid import Mask, Point
from cuecard_robot.navigation.path_planner import Costmap

MAX_PLANS_WITHOUT_PROGRESS = 4
MAX_DETOURS = 12
INTERPOLATION_STEP_METERS = 0.05


@dataclass(frozen=True)
class CoverageResult:
    """Reports how much of an area was covered."""

    coverage: float
    """The fraction of the map's reachable cells that the robot's trajectory covered."""
    gave_up: bool


@dataclass(frozen=True)
class _CoverageJob:
    area: Mask | None
    pattern: CoveragePatternKind | None
    expected_cells: Decomposition
    start_index: int
    """The index in the driver's trajectory at which the job starts."""


def get_position(driver: Driver) -> Point:
    if (pose := driver.pose) is None:
        raise UnavailableError("the driver has not reported a pose")
    return pose.position.real, pose.position.imag


class Navigator:
    """Follows routes with a driver, and adds each detected obstacle to its own costmap."""

    def __init__(
        self,
        driver: Driver,
        costmap: Costmap,
        on_route: Callable[[list[Point]], None] = lambda _: None,
    ) -> None:
        self._driver = driver
        self._costmap = costmap
        self._on_route = on_route
        self.replan_count = 0
        self.route_blocked, self.route_half_driven = asyncio.Event(), asyncio.Event()

    async def navigate_to(self, goal: Point) -> None:
        """Drive to `goal`. Raise `NoPathError`, or `BlockedError` after `MAX_DETOURS` routes."""
        for _ in range(MAX_DETOURS):
            path = await asyncio.to_thread(
                self._costmap.find_path, get_position(self._driver), goal
            )
            if await self._follow_route(path):
                return
        raise BlockedError([])

    async def enter_area(self, area: Mask) -> None:
        position = get_position(self._driver)
        entry_point = await asyncio.to_thread(self._costmap.find_entry_point, position, area)
        await self.navigate_to(entry_point)

    async def cover_area(
        self, area: Mask | None = None, pattern: CoveragePatternKind | None = None
    ) -> CoverageResult:
        """Cover `area`, starting inside it. Cells beyond a narrow gap are left to a second pass."""
        start_index = len(self._driver.trajectory) - 1
        expected_cells = await asyncio.to_thread(
            self._costmap.decompose_area, get_position(self._driver), area, with_margin=False
        )
        job = _CoverageJob(area, pattern, expected_cells, start_index)
        finished = await self._run_coverage_pass(job, use_tight_margin=False)
        finished |= await self._run_coverage_pass(job, use_tight_margin=True)
        return CoverageResult(await self._measure_coverage(job), gave_up=not finished)

    async def _run_coverage_pass(self, job: _CoverageJob, *, use_tight_margin: bool) -> bool:
        coverage, stalled_count = await self._measure_coverage(job), 0
        while stalled_count <= MAX_PLANS_WITHOUT_PROGRESS:
            try:
                route = await asyncio.to_thread(
                    self._plan_coverage_route, job, get_position(self._driver), use_tight_margin
                )
            except NoPathError:  # Obstacles enclose the robot.
                break
            if len(route) < 2 or await self._follow_route(route):
                return True
            previous_coverage, coverage = coverage, await self._measure_coverage(job)
            stalled_count = 0 if coverage > previous_coverage else stalled_count + 1
        return False

    async def _follow_route(self, route: list[Point]) -> bool:
        self._on_route(route)
        try:
            for index, waypoint in enumerate(route):
                if index >= len(route) / 2:
                    self.route_half_driven.set()
                await self._driver.drive_to(complex(*waypoint))
        except BlockedError as error:
            self.route_blocked.set()
            position, self.replan_count = get_position(self._driver), self.replan_count + 1
            self._costmap = await asyncio.to_thread(
                self._costmap.with_obstacle, error.obstacle_points, position
            )
            return False
        return True

    def _plan_coverage_route(
        self, job: _CoverageJob, start: Point, use_tight_margin: bool
    ) -> list[Point]:
        costmap = self._costmap.tight_costmap if use_tight_margin else self._costmap
        decomposition = costmap.decompose_area(start, job.area)
        graph, trajectory = decomposition.graph, self._driver.trajectory[job.start_index :]
        is_first_plan = len(trajectory) == 1
        walk = (
            build_pattern_walk(graph, job.pattern)
            if job.pattern
            else find_best_walk(graph, search=is_first_plan)
        )
        if not is_first_plan:  # The tight pass ignores the narrow strip along each wall.
            max_distance = self._costmap.geometry.tool_width * (1 if use_tight_margin else 0.5)
            is_covered = self._compute_cell_distances(decomposition, trajectory) <= max_distance
            walk = graph.build_walk([0, *(cell for cell in walk if not is_covered[cell])])
        return [
            self._costmap.grid.to_point(*pixel)
            for pixel in remove_collinear_points(decomposition.trace_walk(walk))
        ]

    async def _measure_coverage(self, job: _CoverageJob) -> float:
        distances = await asyncio.to_thread(
            self._compute_cell_distances,
            job.expected_cells,
            self._driver.trajectory[job.start_index :],
        )
        return float((distances <= self._costmap.geometry.tool_width / 2).mean())

    def _compute_cell_distances(
        self, decomposition: Decomposition, trajectory: list[complex]
    ) -> NDArray[np.float64]:
        """Return the distance from each cell to the nearest point of `trajectory`."""
        origin, step = self._costmap.grid.frame
        cell_points = origin + step * (decomposition.cell_pixels @ [1, 1j])
        visited_points = _interpolate_trajectory(trajectory)
        tree = KDTree(np.c_[visited_points.real, visited_points.imag])
        return np.asarray(tree.query(np.c_[cell_points.real, cell_points.imag])[0])


def _interpolate_trajectory(trajectory: list[complex]) -> PointArray:
    """Add points along `trajectory`, because a real robot may report its pose infrequently."""
    arc_lengths = np.r_[0, np.abs(np.diff(trajectory)).cumsum()]
    samples = np.r_[arc_lengths, np.arange(0, arc_lengths[-1], INTERPOLATION_STEP_METERS)]
    return np.asarray(np.interp(samples, arc_lengths, trajectory))
