"""Plans a coverage path on a map, and computes its metrics."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from pydantic import BaseModel
from scipy import ndimage

from cuecard.messages.robot import CoveragePatternKind
from cuecard_robot.coverage.cell_graph import CellGraph
from cuecard_robot.coverage.cycle_merging import build_merged_cycle_walk
from cuecard_robot.coverage.decomposition import Decomposition, Pixel, decompose_map
from cuecard_robot.coverage.lin_kernighan import optimize_walk
from cuecard_robot.coverage.patterns import build_pattern_walk
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid, Point

MAX_SPEED_METERS_PER_SECOND = 0.3
MAX_TURN_RADIANS_PER_SECOND = 1.0
MAX_UNREACHABLE_AREAS = 20
GRID_SUBDIVISIONS = 9


@dataclass(frozen=True)
class RobotGeometry:
    """The robot's dimensions, in meters."""

    radius: float = 0.18
    tool_width: float = 0.3


class UnreachableArea(BaseModel):
    """Describes a connected area in which the robot would fit, but which it cannot reach."""

    at: tuple[int, int] | Point
    area: float


class CoveragePlan(BaseModel):
    """A path's waypoints and metrics. Units are meters, or cells on a Moving AI map."""

    waypoints: list[tuple[int, int] | Point]
    cells: int
    coverage: float
    """The fraction of the reachable cells that the path visits."""
    length: float
    moves: int
    fewest_moves: int
    """A lower bound on `moves`, which may not be attainable."""
    cpl: float
    """The coverage weighted by path length: `coverage * fewest_moves / moves`."""
    turns: int
    drive_seconds: float
    """This estimate assumes that the robot stops to turn."""
    unreachable_area: float
    pockets: list[UnreachableArea]
    """The largest unreachable areas."""


def convert_to_metric(
    grid: OccupancyGrid, geometry: RobotGeometry
) -> tuple[OccupancyGrid, RobotGeometry]:
    """Give a Moving AI map 1 m cells, subdivided so that one obstacle does not fill a cell."""
    if grid.resolution:
        return grid, geometry
    free = grid.free.repeat(GRID_SUBDIVISIONS, axis=0).repeat(GRID_SUBDIVISIONS, axis=1)
    return OccupancyGrid(free, 1 / GRID_SUBDIVISIONS, (-0.5, -0.5, 0)), replace(
        geometry, tool_width=1
    )


def find_best_walk(graph: CellGraph, *, search: bool = True) -> list[int]:
    walks = [
        build_pattern_walk(graph, "lawnmower"),
        build_merged_cycle_walk(graph, 1),
        build_merged_cycle_walk(graph, 1j),
    ]
    walk = min(walks, key=graph.compute_cost)
    return optimize_walk(graph, walk) if search else walk


def plan_coverage(
    grid: OccupancyGrid,
    start: Point,
    geometry: RobotGeometry,
    pattern: CoveragePatternKind | None = None,
) -> tuple[CoveragePlan, Decomposition]:
    decomposition = decompose_map(grid, start, geometry.radius, geometry.tool_width)
    graph, pixel_size = decomposition.graph, grid.resolution or 1
    walk = build_pattern_walk(graph, pattern) if pattern else find_best_walk(graph)
    path = remove_collinear_points([grid.to_pixel(*start), *decomposition.trace_walk(walk)])
    segments = [complex(*current) - complex(*previous) for previous, current in pairwise(path)]
    length = sum(map(abs, segments)) * pixel_size
    total_turn_radians = sum(
        abs(np.angle(current / previous)) for previous, current in pairwise(segments)
    )
    meters = length if grid.resolution else length * geometry.tool_width
    coverage = len(set(walk)) / len(graph)
    move_count = len(walk) - 1
    unreachable_areas = _find_unreachable_areas(grid, decomposition)
    plan = CoveragePlan(
        waypoints=[grid.to_point(*corner) for corner in path],
        cells=len(graph),
        coverage=coverage,
        length=round(length, 2),
        moves=move_count,
        fewest_moves=graph.min_move_count,
        cpl=round(coverage * (graph.min_move_count / move_count if move_count else 1), 4),
        turns=max(0, len(segments) - 1),
        drive_seconds=math.ceil(
            meters / MAX_SPEED_METERS_PER_SECOND + total_turn_radians / MAX_TURN_RADIANS_PER_SECOND
        ),
        unreachable_area=round(
            sum(unreachable_area.area for unreachable_area in unreachable_areas), 2
        ),
        pockets=unreachable_areas[:MAX_UNREACHABLE_AREAS],
    )
    return plan, decomposition


def remove_collinear_points(pixels: list[Pixel]) -> list[Pixel]:
    corners, heading = pixels[:1], 0j
    for previous, current in pairwise(pixels):
        if step := complex(*current) - complex(*previous):
            turn = step * heading.conjugate()
            if turn.imag == 0 and turn.real > 0:
                corners.pop()
            corners.append(current)
            heading = step
    return corners


def _find_unreachable_areas(
    grid: OccupancyGrid, decomposition: Decomposition
) -> list[UnreachableArea]:
    labels, _ = ndimage.label(decomposition.free_space & ~decomposition.reachable)
    unique_labels, first_indexes, sizes = np.unique(labels, return_index=True, return_counts=True)
    unreachable_areas = [
        UnreachableArea(
            at=grid.to_point(first_index % labels.shape[1], first_index // labels.shape[1]),
            area=round(size * (grid.resolution or 1) ** 2, 4),
        )
        for label, first_index, size in zip(
            unique_labels, first_indexes.tolist(), sizes.tolist(), strict=True
        )
        if label
    ]
    return sorted(unreachable_areas, key=lambda unreachable_area: -unreachable_area.area)
