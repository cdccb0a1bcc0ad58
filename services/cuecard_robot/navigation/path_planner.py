"""Plans collision-free paths on an inflated occupancy grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import breadth_first_order

from cuecard_robot.coverage.decomposition import (
    Decomposition,
    Pixel,
    build_pixel_graph,
    compute_free_space,
    decompose_map,
    find_start_pixel,
    shortcut_path,
)
from cuecard_robot.coverage.planner import RobotGeometry
from cuecard_robot.errors import NoPathError
from cuecard_robot.navigation.occupancy_grid import Mask, OccupancyGrid, Point

# Extra clearance, which also keeps sensor noise from triggering the collision monitor.
DEFAULT_MARGIN_METERS = 0.04
TIGHT_MARGIN_METERS = 0.02


class Costmap:
    """Inflates a grid's obstacles by the robot's radius and a margin, and finds paths on it."""

    def __init__(
        self,
        grid: OccupancyGrid,
        geometry: RobotGeometry,
        blocked_mask: Mask | None = None,
        margin: float = DEFAULT_MARGIN_METERS,
    ) -> None:
        self._margin = margin
        self.grid = grid if blocked_mask is None else replace(grid, free=grid.free & ~blocked_mask)
        self.geometry = geometry
        self._radius = geometry.radius + margin

    @cached_property
    def tight_costmap(self) -> Costmap:
        """The same map with a smaller margin, for gaps that the robot barely fits."""
        return Costmap(self.grid, self.geometry, margin=TIGHT_MARGIN_METERS)

    @cached_property
    def _component_labels(self) -> np.ndarray:
        """This labels each connected component of free space, with 0 where the robot cannot be."""
        return np.asarray(ndimage.label(compute_free_space(self.grid, self._radius))[0])

    def with_obstacle(self, obstacle_points: Sequence[complex], robot_position: Point) -> Costmap:
        origin, step = self.grid.frame
        pixels = (np.array(obstacle_points, complex) - origin) / step
        blocked_mask = np.zeros_like(self.grid.free)
        for column, row in {(round(pixel.real), round(pixel.imag)) for pixel in pixels}:
            if 0 <= row < blocked_mask.shape[0] and 0 <= column < blocked_mask.shape[1]:
                blocked_mask[row, column] = (column, row) != self.grid.to_pixel(*robot_position)
        return Costmap(self.grid, self.geometry, blocked_mask, self._margin)

    def is_reachable(self, start: Point, goal: Point) -> bool:
        return self._is_same_component(start, goal) or self.tight_costmap._is_same_component(
            start, goal
        )

    def _is_same_component(self, start: Point, goal: Point) -> bool:
        try:
            start_pixel = self._snap_to_free_space(start)
            goal_pixel = self._snap_to_free_space(goal)
        except NoPathError:
            return False
        return bool(
            self._component_labels[start_pixel[::-1]] == self._component_labels[goal_pixel[::-1]]
        )

    def find_path(self, start: Point, goal: Point) -> list[Point]:
        if not self.is_reachable(start, goal):
            raise NoPathError(f"no path from {start} to {goal}")
        if not self._is_same_component(start, goal):
            return self.tight_costmap.find_path(start, goal)
        start_pixel, goal_pixel = self._snap_to_free_space(start), self._snap_to_free_space(goal)
        reachable = self._component_labels == self._component_labels[start_pixel[::-1]]
        pixel_graph, node_indexes = build_pixel_graph(reachable)
        _, predecessors = breadth_first_order(
            pixel_graph.adjacency_matrix, node_indexes[goal_pixel[::-1]], directed=False
        )
        nodes = [node_indexes[start_pixel[::-1]]]
        while predecessors[nodes[-1]] >= 0:
            nodes.append(predecessors[nodes[-1]])
        corners = shortcut_path([(x, y) for x, y in pixel_graph.tiles[nodes].tolist()], reachable)
        return [self.grid.to_point(*pixel) for pixel in (start_pixel, *corners, goal_pixel)]

    def find_entry_point(self, start: Point, area: Mask) -> Point:
        """Return the reachable point in `area` that is nearest to `start`."""
        start_pixel = self._snap_to_free_space(start)
        candidates = np.argwhere(
            area & (self._component_labels == self._component_labels[start_pixel[::-1]])
        )[:, ::-1]
        if not len(candidates) and self._margin > TIGHT_MARGIN_METERS:
            return self.tight_costmap.find_entry_point(start, area)
        if not len(candidates):
            raise NoPathError(f"no point of the area is reachable from {start}")
        return self.grid.to_point(
            *candidates[np.hypot(*(candidates - start_pixel).T).argmin()].tolist()
        )

    def decompose_area(
        self, start: Point, area: Mask | None, *, with_margin: bool = True
    ) -> Decomposition:
        radius = self._radius if with_margin else self.geometry.radius
        return decompose_map(self.grid, start, radius, self.geometry.tool_width, area)

    def _snap_to_free_space(self, point: Point) -> Pixel:
        return find_start_pixel(self.grid, self._component_labels > 0, point, self._radius)
