"""The adjacency graph of the cells to cover."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

IntArray = NDArray[np.intp]


@dataclass(frozen=True)
class CellGraph:
    """A connected, undirected graph of cells. Cell 0 is the start."""

    tiles: IntArray
    """The column and row of each cell."""
    edges: IntArray
    """Each edge is a pair of cell indexes."""

    def __len__(self) -> int:
        return len(self.tiles)

    @cached_property
    def adjacency_matrix(self) -> csr_array:
        return csr_array((np.ones(len(self.edges)), self.edges.T), shape=(len(self), len(self)))

    @cached_property
    def neighbors(self) -> list[list[int]]:
        adjacency_lists: list[list[int]] = [[] for _ in range(len(self))]
        for source, target in self.edges.tolist():
            adjacency_lists[source].append(target)
            adjacency_lists[target].append(source)
        return adjacency_lists

    @cached_property
    def positions(self) -> list[complex]:
        return [complex(*tile) for tile in self.tiles.tolist()]

    def find_shortest_path(self, start: int, is_goal: Callable[[int], bool]) -> list[int]:
        """Return the shortest path to any goal by breadth-first search, excluding `start`."""
        predecessors, queue = {start: start}, deque([start])
        while not is_goal(cell := queue.popleft()):
            for neighbor in self.neighbors[cell]:
                if neighbor not in predecessors:
                    predecessors[neighbor] = cell
                    queue.append(neighbor)
        path = []
        while cell != start:
            path.append(cell)
            cell = predecessors[cell]
        return path[::-1]

    def build_walk(self, order: list[int]) -> list[int]:
        """Return a walk along edges that visits `order`, skipping cells already visited."""
        walk, visited = order[:1], set(order[:1])
        for cell in order:
            if cell not in visited:
                is_adjacent = cell in self.neighbors[walk[-1]]
                walk += (
                    path := [cell]
                    if is_adjacent
                    else self.find_shortest_path(walk[-1], cell.__eq__)
                )
                visited.update(path)
        return walk

    def count_turns(self, walk: list[int] | IntArray) -> int:
        steps = np.sign(np.diff(self.tiles[walk], axis=0))
        return int((steps[1:] != steps[:-1]).any(axis=1).sum())

    def compute_cost(self, walk: list[int]) -> tuple[int, int]:
        return len(walk), self.count_turns(walk)

    @cached_property
    def min_move_count(self) -> int:
        """A lower bound on the moves of a covering walk.

        Moves alternate in checkerboard color, and each dead end but the last costs an extra move.
        """
        colors = self.tiles.sum(axis=1) % 2
        start_color_count = int((colors == colors[0]).sum())
        is_bipartite = (colors[self.edges[:, 0]] != colors[self.edges[:, 1]]).all()
        dead_end_count = sum(len(neighbors) == 1 for neighbors in self.neighbors[1:])
        color_bound = (
            max(2 * start_color_count - 2, 2 * (len(self) - start_color_count) - 1)
            if is_bipartite
            else 0
        )
        return max(color_bound, len(self) - 1 + max(0, dead_end_count - 1))
