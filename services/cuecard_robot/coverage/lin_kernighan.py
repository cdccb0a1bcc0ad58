"""Shortens a walk, then reduces its turns, by Lin-Kernighan chains of reversals.

A dummy node, adjacent to every cell and fixed next to the start, closes the walk into a tour. A
chain cuts the tour, repeatedly reconnects one free end, and keeps the best point at which to close.
"""

from collections.abc import Iterator
from itertools import islice
from random import Random

import numpy as np
from scipy.sparse.csgraph import shortest_path

from cuecard_robot.coverage.cell_graph import CellGraph, IntArray

MAX_CELLS = 1500
MAX_CHAIN_LENGTH = 20
# The search is limited by count and not by time, so that a map always gets the same plan.
SHORTENING_CHAIN_COUNT = 900
STRAIGHTENING_CHAIN_COUNT = 500
TWO_HOP_PROBABILITY = 0.5


class _Tour:
    def __init__(self, graph: CellGraph, walk: list[int]) -> None:
        self._graph, self._dummy_node = graph, len(graph)
        cell_distances = shortest_path(
            graph.adjacency_matrix, directed=False, unweighted=True
        ).astype(np.intp)
        self._distance_matrix = np.pad(cell_distances, (0, 1), constant_values=1)
        self._distances: list[list[int]] = self._distance_matrix.tolist()
        self._two_hop_neighbors = [
            np.flatnonzero((row == 1) | (row == 2)).tolist() for row in cell_distances
        ]
        self._random = Random(0)
        self._nodes = np.array([*dict.fromkeys(walk), self._dummy_node])

    def reduce_length(self) -> None:
        for _ in range(SHORTENING_CHAIN_COUNT):
            edge_lengths = self._distance_matrix[self._nodes[:-1], self._nodes[1:]]
            if edge_lengths.sum() - 1 == self._graph.min_move_count:
                return
            best_nodes, best_gain = None, 0
            for gain, nodes in self._generate_chain(
                [*np.flatnonzero(edge_lengths > 1).tolist(), len(edge_lengths) - 1]
            ):
                # Accept equal tours too: most gains come only after a few neutral moves.
                if gain >= best_gain:
                    best_nodes, best_gain = nodes[:], gain
                if gain > 0:
                    break
            self._nodes = self._rotate_to_start(best_nodes) if best_nodes else self._nodes

    def reduce_turns(self) -> None:
        turn_count = self._graph.count_turns(self._nodes[:-1])
        for _ in range(STRAIGHTENING_CHAIN_COUNT):
            for gain, nodes in islice(
                self._generate_chain([self._random.randrange(self._dummy_node)]), 8
            ):
                if gain >= 0:
                    tour = self._rotate_to_start(nodes)
                    if (new_turn_count := self._graph.count_turns(tour[:-1])) <= turn_count or gain:
                        self._nodes, turn_count = tour, new_turn_count
                        break

    @property
    def walk(self) -> list[int]:
        return self._graph.build_walk(self._nodes[:-1].tolist())

    def _rotate_to_start(self, nodes: list[int]) -> IntArray:
        index = nodes.index(0)
        nodes = nodes[index:] + nodes[:index]
        return np.array(nodes if nodes[-1] == self._dummy_node else nodes[:1] + nodes[:0:-1])

    def _generate_chain(self, cut_indexes: list[int]) -> Iterator[tuple[int, list[int]]]:
        """After each reversal, yield the gain of closing the tour there, and the node order.

        The next reversal mutates that list.
        """
        random, distances, dummy_node = self._random.random, self._distances, self._dummy_node
        nodes: list[int] = np.roll(self._nodes, -self._random.choice(cut_indexes) - 1).tolist()
        if random() < 0.5:
            nodes.reverse()
        anchor_distances = distances[nodes[-1]]
        total_gain, previous_cell = anchor_distances[nodes[0]], -1
        for _ in range(MAX_CHAIN_LENGTH):
            if (free_end := nodes[0]) == dummy_node:
                candidates = [int(random() * dummy_node) for _ in range(3)]
            else:
                candidates = (
                    self._two_hop_neighbors
                    if random() < TWO_HOP_PROBABILITY
                    else self._graph.neighbors
                )[free_end]
            best_score, best_index, best_gain = -9.0, 0, 0
            for cell in candidates:
                if cell not in (nodes[1], nodes[-1], previous_cell):
                    predecessor = nodes[(index := nodes.index(cell)) - 1]
                    gain = distances[predecessor][cell] - distances[free_end][cell]
                    if (predecessor, cell) != (dummy_node, 0) and (
                        score := gain + random()
                    ) > best_score:
                        best_score, best_index, best_gain = score, index, gain
            if best_index and total_gain + best_gain > 0:
                total_gain, previous_cell = total_gain + best_gain, nodes[best_index]
                nodes[:best_index] = nodes[best_index - 1 :: -1]
                yield total_gain - anchor_distances[nodes[0]], nodes
            elif not best_index:
                previous_cell = -1


def optimize_walk(graph: CellGraph, walk: list[int]) -> list[int]:
    """Return an improved walk.

    A graph over `MAX_CELLS` is skipped, because the search needs all-pairs distances.
    """
    if not 3 < len(graph) <= MAX_CELLS:
        return walk
    tour = _Tour(graph, walk)
    tour.reduce_length()
    shortened_walk = tour.walk
    tour.reduce_turns()
    return min(walk, shortened_walk, tour.walk, key=graph.compute_cost)
