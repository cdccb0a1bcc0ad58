"""Tests coverage plans from their waypoints alone, with code that the planner does not share."""

import math
from itertools import pairwise, product
from typing import get_args

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from cuecard_robot.coverage.patterns import CoveragePatternKind
from cuecard_robot.coverage.planner import RobotGeometry, plan_coverage
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid, load_map

PATTERNS = (None, *get_args(CoveragePatternKind))


def build_plan(grid, start, pattern=None, **geometry):
    return plan_coverage(grid, start, RobotGeometry(**geometry), pattern)[0]


def assert_covers_grid(free, start, plan):
    visited, move_count = {start}, 0
    for (x, y), (to_x, to_y) in pairwise(plan.waypoints):
        assert x == to_x or y == to_y
        move_count += abs(to_x - x) + abs(to_y - y)
        (left, right), (top, bottom) = sorted((x, to_x)), sorted((y, to_y))
        visited.update(product(range(left, right + 1), range(top, bottom + 1)))
    labels, _ = ndimage.label(free.T)
    assert visited == set(map(tuple, np.argwhere(labels == labels[start]).tolist()))
    assert plan.waypoints[0] == start
    assert plan.length == move_count
    assert plan.coverage == 1
    assert plan.unreachable_area == free.sum() - len(visited)


@pytest.mark.parametrize("side", [5, 7, 11])
def test_an_empty_square_is_covered_in_the_fewest_moves_from_every_start(side):
    free = np.ones((side, side), bool)
    for start in product(range(side), repeat=2):
        plan = build_plan(OccupancyGrid(free), start)
        assert_covers_grid(free, start, plan)
        assert plan.length == side**2 - 1 + sum(start) % 2
        assert plan.cpl == 1


def test_a_plan_from_a_corner_has_the_minimum_number_of_turns():
    assert build_plan(OccupancyGrid(np.ones((4, 11), bool)), (0, 0)).turns == 6
    assert build_plan(OccupancyGrid(np.ones((11, 4), bool)), (0, 0)).turns == 6


@pytest.mark.parametrize(
    ("pattern", "expected_prefix"),
    [
        ("lawnmower", [(0, 0), (4, 0), (4, 1), (0, 1), (0, 2), (4, 2)]),
        ("spiral", [(0, 0), (4, 0), (4, 4), (0, 4), (0, 1), (3, 1), (3, 3), (1, 3)]),
        ("squares", [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 0), (1, 1), (3, 1), (3, 3)]),
        ("walls-first", [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 0), (1, 1), (3, 1), (3, 2)]),
    ],
)
def test_each_pattern_has_its_shape(pattern, expected_prefix):
    waypoints = build_plan(OccupancyGrid(np.ones((5, 5), bool)), (0, 0), pattern).waypoints
    assert waypoints[: len(expected_prefix)] == expected_prefix


@pytest.mark.parametrize("seed", range(30))
def test_any_grid_is_covered_by_every_pattern(seed):
    random = np.random.default_rng(seed)
    free = random.random(random.integers(1, 50 if seed % 10 == 0 else 12, 2)) > seed % 5 / 10
    free[0, 0] = True
    plans = [build_plan(OccupancyGrid(free), (0, 0), pattern) for pattern in PATTERNS]
    for plan in plans:
        assert_covers_grid(free, (0, 0), plan)
    assert plans[0].fewest_moves <= plans[0].length <= plans[1].length


@pytest.mark.parametrize(
    ("name", "start", "max_length"),
    [
        ("room-32-32-4", (3, 0), 815 * 1.02),
        ("random-32-32-20", (0, 0), 905 * 1.02),
        ("maze-128-128-2", (1, 1), 11_200),
        ("Berlin_1_256", (0, 0), 48_000),
    ],
)
def test_benchmark_maps_are_covered_within_a_length_limit(data, name, start, max_length):
    grid = load_map(data / "robot" / "movingai" / f"{name}.map")
    assert_covers_grid(grid.free, start, plan := build_plan(grid, start))
    assert plan.length <= max_length


def sample_path(waypoints, step):
    segments = (
        np.linspace(start, end, math.ceil(math.dist(start, end) / step) + 1)
        for start, end in pairwise(waypoints)
    )
    return np.concatenate(list(segments))


def assert_collision_free_coverage(grid, plan, radius, tool_width):
    size, (left, bottom, yaw) = grid.resolution, grid.origin
    rotation = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
    path = (sample_path(plan.waypoints, size / 4) - (left, bottom)) @ rotation
    blocked = (np.argwhere(np.pad(~grid.free, 1, constant_values=True))[:, ::-1] - 0.5) * size
    nearest = blocked[KDTree(blocked).query(path, 6)[1]]
    offsets = np.maximum(np.abs(nearest - path[:, None]) - size / 2, 0)
    assert np.hypot(offsets[..., 0], offsets[..., 1]).min() >= radius - 1e-3
    free_space = (
        ndimage.distance_transform_edt(np.pad(grid.free, 1))[1:-1, 1:-1] > radius / size + 1
    )
    labels, _ = ndimage.label(free_space)
    reachable = labels == labels[int(path[0, 1] / size), int(path[0, 0] / size)]
    distances = KDTree(path).query((np.argwhere(reachable)[:, ::-1] + 0.5) * size)[0]
    assert distances.max() <= tool_width
    assert (distances <= tool_width / 2 + size).mean() > 0.99


@pytest.mark.parametrize(
    "name",
    ["aws-house/map", "turtlebot3/map", "nobleo/basement", "grupp/data/dummy_maps/dummy_map_rot"],
)
def test_a_ros_map_is_fully_covered_without_collisions(data, name):
    grid = load_map(data / "robot" / "ros-maps" / f"{name}.yaml")
    clearance = ndimage.distance_transform_edt(np.pad(grid.free, 1))[1:-1, 1:-1]
    row, column = divmod(int(clearance.argmax()), clearance.shape[1])
    plan = build_plan(grid, grid.to_point(column, row), radius=0.16, tool_width=0.4)
    assert_collision_free_coverage(grid, plan, 0.16, 0.4)


@pytest.mark.parametrize(("door_width", "unreachable_count"), [(9, 0), (7, 1)])
@pytest.mark.parametrize("offset", range(3))
def test_a_door_is_used_if_and_only_if_the_robot_fits(door_width, unreachable_count, offset):
    free = np.ones((40, 61), bool)
    free[:, 30], free[12 + offset : 12 + offset + door_width, 30] = False, True
    grid = OccupancyGrid(free, 0.05)
    plan = build_plan(grid, (0.52, 1.52), radius=0.2, tool_width=0.5)
    assert len(plan.pockets) == unreachable_count
    assert (max(x for x, _ in plan.waypoints) > 2) == (not unreachable_count)
    assert_collision_free_coverage(grid, plan, 0.2, 0.5)


def test_a_robot_that_is_parked_at_a_wall_first_moves_clear():
    plan = build_plan(OccupancyGrid(np.ones((40, 40), bool), 0.05), (0.125, 1.025), radius=0.2)
    assert plan.waypoints[0] == (0.125, 1.025)
    assert min(x for x, _ in plan.waypoints[1:]) >= 0.2
