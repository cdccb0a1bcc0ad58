"""Decomposes the reachable free space into cells as wide as the robot's tool."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components, dijkstra

from cuecard.errors import InvalidArgumentError
from cuecard_robot.coverage.cell_graph import CellGraph, IntArray
from cuecard_robot.errors import NoPathError
from cuecard_robot.navigation.occupancy_grid import Mask, OccupancyGrid, Point

type Pixel = tuple[int, int]
MAX_CELLS = 500_000


@dataclass(frozen=True)
class Decomposition:
    """The graph of cells to cover, and its mapping to the grid's pixels."""

    graph: CellGraph
    cell_pixels: IntArray
    """The column and row of the pixel at which each cell is visited."""
    edge_waypoints: dict[tuple[int, int], list[Pixel]]
    """The intermediate pixels of each edge that is not a straight line."""
    free_space: Mask
    """This marks the pixels where the robot's center may be."""
    reachable: Mask

    def trace_walk(self, walk: list[int]) -> list[Pixel]:
        pixels = [(column, row) for column, row in self.cell_pixels.tolist()]
        path = [pixels[walk[0]]]
        for edge in pairwise(walk):
            path += [*self.edge_waypoints.get(edge, ()), pixels[edge[1]]]
        return path


def decompose_map(
    grid: OccupancyGrid, start: Point, radius: float, tool_width: float, area: Mask | None = None
) -> Decomposition:
    """Build the cells that cover `area`, whose edges may leave it.

    On a Moving AI map, the robot and its tool are one pixel wide.
    """
    free_space, pitch = compute_free_space(grid, radius), 1
    if grid.resolution:
        pitch = max(1, math.floor(tool_width / grid.resolution + 1e-9))
    start_pixel = find_start_pixel(grid, free_space, start, radius)
    labels, _ = ndimage.label(free_space)
    reachable = labels == labels[start_pixel[::-1]]
    target_mask = reachable if area is None else reachable & area
    target_mask[start_pixel[::-1]] = True
    tiles, pixels = _select_tile_pixels(target_mask, start_pixel, pitch)
    if len(tiles) > MAX_CELLS:
        raise InvalidArgumentError(
            f"The area has {len(tiles):,} cells; the limit is {MAX_CELLS:,}."
        )
    edges = _find_adjacent_pairs(tiles)
    if pitch > 1:
        edges = edges[
            _has_line_of_sight(pixels[edges[:, 0]], pixels[edges[:, 1]], reachable, pitch)
        ]
    edge_waypoints = _connect_components(CellGraph(tiles, edges), pixels, reachable)
    bridge_edges = np.array(
        [edge for edge in edge_waypoints if edge[0] < edge[1]], np.intp
    ).reshape(-1, 2)
    return Decomposition(
        CellGraph(tiles, np.r_[edges, bridge_edges]), pixels, edge_waypoints, free_space, reachable
    )


def compute_free_space(grid: OccupancyGrid, radius: float) -> Mask:
    if not grid.resolution:
        return grid.free
    return ~dilate_mask(~grid.free, radius / grid.resolution, outside=True)


def build_pixel_graph(reachable: Mask) -> tuple[CellGraph, IntArray]:
    """Return a graph with a node for each reachable pixel, and node indexes by row and column."""
    all_pixels = np.argwhere(reachable)[:, ::-1]
    node_indexes = np.cumsum(reachable).reshape(reachable.shape) - 1
    return CellGraph(all_pixels, _find_adjacent_pairs(all_pixels)), node_indexes


def dilate_mask(mask: Mask, radius: float, *, outside: bool = False) -> Mask:
    """Mark each pixel whose center is within `radius` of any part of a pixel in `mask`."""
    import cv2  # It is slow to import, and Moving AI maps do not need it.

    half_size = min(math.ceil(radius), max(mask.shape))
    offsets = np.maximum(np.abs(np.arange(-half_size, half_size + 1)) - 0.5, 0)
    kernel = (np.hypot(offsets, offsets[:, None]) < max(radius, 1e-9)).astype(np.uint8)
    return cv2.dilate(mask.astype(np.uint8), kernel, borderValue=(outside,)) > 0


def find_start_pixel(grid: OccupancyGrid, free_space: Mask, start: Point, radius: float) -> Pixel:
    """Return the pixel at `start`, or the nearest free one if the robot is against a wall."""
    column, row = grid.to_pixel(*start)
    error_prefix = f"The start {start[0]:g},{start[1]:g}"
    if not (0 <= row < free_space.shape[0] and 0 <= column < free_space.shape[1]):
        raise NoPathError(f"{error_prefix} is off the map.")
    if not grid.free[row, column]:
        raise NoPathError(f"{error_prefix} is in an obstacle, or in unknown space.")
    if free_space[row, column]:
        return column, row
    origin, free_pixels = np.array([column, row]), np.argwhere(free_space)[:, ::-1]
    search_radius = 2 * radius / (grid.resolution or 1)
    candidates = free_pixels[np.hypot(*(free_pixels - origin).T) <= search_radius]
    candidates = candidates[
        _has_line_of_sight(
            np.broadcast_to(origin, candidates.shape), candidates, grid.free, search_radius
        )
    ]
    if not len(candidates):
        raise NoPathError(f"{error_prefix} has no room for a robot of radius {radius:g} m.")
    column, row = candidates[np.hypot(*(candidates - origin).T).argmin()].tolist()
    return column, row


def _select_tile_pixels(
    reachable: Mask, start_pixel: Pixel, pitch: int
) -> tuple[IntArray, IntArray]:
    """Return the tiles, aligned on `start_pixel`, and the free pixel nearest each one's center."""
    pixels = np.argwhere(reachable)[:, ::-1]
    tiles = (pixels - start_pixel + pitch // 2) // pitch
    squared_offsets = np.square(pixels - start_pixel - tiles * pitch).sum(axis=1)
    order = np.lexsort((squared_offsets, tiles[:, 0], tiles[:, 1]))
    selected_indexes = order[np.r_[True, np.diff(tiles[order], axis=0).any(axis=1)]]
    selected_indexes = selected_indexes[
        np.argsort(tiles[selected_indexes].any(axis=1), kind="stable")
    ]
    return tiles[selected_indexes] - tiles.min(axis=0), pixels[selected_indexes]


def _find_adjacent_pairs(tiles: IntArray) -> IntArray:
    node_indexes, tile_indexes = np.full(tiles.max(axis=0) + 2, -1), np.arange(len(tiles))
    node_indexes[*tiles.T] = tile_indexes
    edges = np.concatenate(
        [np.c_[tile_indexes, node_indexes[*(tiles + step).T]] for step in ((1, 0), (0, 1))]
    )
    return np.asarray(edges[edges[:, 1] >= 0])


def _has_line_of_sight(
    starts: IntArray, ends: IntArray, free_mask: Mask, approximate_length: float
) -> Mask:
    """Return whether each line is clear, checking the pixels around samples half a pixel apart."""
    is_visible, sample_count = np.ones(len(starts), bool), math.ceil(4 * approximate_length) + 1
    for from_fraction, to_fraction in pairwise(np.linspace(0, 1, sample_count + 1)):
        from_points, to_points = (
            starts + (ends - starts) * fraction for fraction in (from_fraction, to_fraction)
        )
        low = np.floor(np.minimum(from_points, to_points) + 1e-9).astype(int)
        high = np.ceil(np.maximum(from_points, to_points) - 1e-9).astype(int)
        for column in (low[:, 0], (low[:, 0] + high[:, 0]) // 2, high[:, 0]):
            for row in (low[:, 1], (low[:, 1] + high[:, 1]) // 2, high[:, 1]):
                is_visible &= free_mask[row, column]
    return is_visible


def shortcut_path(path: list[Pixel], free_mask: Mask) -> list[Pixel]:
    """Return the interior corners of a pixel path after line-of-sight shortcutting."""
    corners, remaining = [], np.array(path)
    while len(remaining) > 2:
        is_visible = _has_line_of_sight(
            np.broadcast_to(remaining[0], remaining.shape), remaining, free_mask, len(remaining)
        )
        remaining = remaining[max(1, int(np.flatnonzero(is_visible)[-1])) :]
        corners += [(int(remaining[0, 0]), int(remaining[0, 1]))] * (len(remaining) > 1)
    return corners


def _connect_components(
    graph: CellGraph, pixels: IntArray, reachable: Mask
) -> dict[tuple[int, int], list[Pixel]]:
    """Connect components that no straight edge joins, such as rooms with a narrow doorway."""
    component_count, labels = connected_components(graph.adjacency_matrix, directed=False)
    if component_count == 1:
        return {}
    pixel_graph, node_indexes = build_pixel_graph(reachable)
    all_pixels = pixel_graph.tiles
    sources = node_indexes[pixels[:, 1], pixels[:, 0]]
    distances, predecessors, nearest = dijkstra(
        pixel_graph.adjacency_matrix,
        directed=False,
        indices=sources,
        min_only=True,
        return_predecessors=True,
    )
    owners = np.zeros(len(pixel_graph), np.intp)
    owners[sources] = np.arange(len(sources))
    owners = owners[nearest]
    border_edges = pixel_graph.edges[np.not_equal(*labels[owners[pixel_graph.edges]].T)]

    def trace_to_source(node: int) -> list[Pixel]:
        path = []
        while predecessors[node] >= 0:
            path.append((int(all_pixels[node, 0]), int(all_pixels[node, 1])))
            node = predecessors[node]
        return path

    edge_waypoints, joined_pairs = {}, set()
    order = np.argsort(distances[border_edges].sum(axis=1), kind="stable")
    for first_node, second_node in border_edges[order].tolist():
        edge = int(owners[first_node]), int(owners[second_node])
        if (pair := frozenset(labels[[*edge]].tolist())) not in joined_pairs:
            joined_pairs.add(pair)
            ends = [(column, row) for column, row in pixels[[*edge]].tolist()]
            interior = [*trace_to_source(first_node)[::-1], *trace_to_source(second_node)]
            edge_waypoints[edge] = shortcut_path([ends[0], *interior, ends[1]], reachable)
            edge_waypoints[edge[::-1]] = edge_waypoints[edge][::-1]
    return edge_waypoints
