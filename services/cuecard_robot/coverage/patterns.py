"""The four fixed coverage patterns. At a dead end, each moves to the nearest unvisited cell."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from cuecard.messages.robot import CoveragePatternKind
from cuecard_robot.coverage.cell_graph import CellGraph

type StepRanker = Callable[[complex, complex], tuple[float, ...]]
"""A ranker scores a step, given the previous step. The lowest score wins."""


def build_pattern_walk(graph: CellGraph, pattern: CoveragePatternKind) -> list[int]:
    walk, unvisited = [0], set(range(1, len(graph)))
    if pattern == "lawnmower":
        _extend_walk(graph, walk, unvisited, _rank_boustrophedon)
    elif pattern == "spiral":
        _extend_walk(graph, walk, unvisited, _rank_wall_following)
    else:
        for ring in _find_rings(graph)[: 1 if pattern == "walls-first" else None]:
            start_index = len(walk) - (walk[-1] in ring)
            _extend_walk(graph, walk, ring & unvisited, _rank_wall_following)
            unvisited -= set(walk[start_index:])
            if unvisited and walk[start_index:] and walk[start_index] in graph.neighbors[walk[-1]]:
                walk.append(walk[start_index])  # Close each ring before starting the next.
        _extend_walk(graph, walk, unvisited, _rank_boustrophedon)
    return walk


def _rank_boustrophedon(step: complex, previous_step: complex) -> tuple[float, ...]:
    """Prefer the rows behind the robot, so that it need not return for them."""
    return step.imag >= 0, abs(step.imag), step != previous_step


def _rank_wall_following(step: complex, previous_step: complex) -> tuple[float, ...]:
    return step == -previous_step, (step / previous_step).imag


def _extend_walk(
    graph: CellGraph, walk: list[int], unvisited: set[int], rank_step: StepRanker
) -> None:
    positions, previous_step = graph.positions, 1 + 0j
    while unvisited:
        position = positions[walk[-1]]
        steps_by_cell = {
            cell: positions[cell] - position
            for cell in graph.neighbors[walk[-1]]
            if cell in unvisited
        }
        if steps_by_cell:
            walk.append(
                min(steps_by_cell, key=lambda cell: rank_step(steps_by_cell[cell], previous_step))
            )
        else:
            walk += graph.find_shortest_path(walk[-1], unvisited.__contains__)
        unvisited.remove(walk[-1])
        previous_step = positions[walk[-1]] - positions[walk[-2]]


def _find_rings(graph: CellGraph) -> list[set[int]]:
    """Group the cells by their distance from the walls, outermost first."""
    mask = np.zeros(graph.tiles.max(axis=0) + 3, bool)
    mask[*(graph.tiles + 1).T] = True
    depths = ndimage.distance_transform_cdt(mask)[*(graph.tiles + 1).T]
    return [set(np.flatnonzero(depths == depth).tolist()) for depth in np.unique(depths)]
