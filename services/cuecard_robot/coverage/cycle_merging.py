"""Builds an initial covering walk in linear time, by merging cycles.

Adjacent 4-cycles merge at no extra cost, and absorb pairs of uncovered cells. Each component that
remains is attached by a doubled edge.
"""

from itertools import product

from cuecard_robot.coverage.cell_graph import CellGraph

type FourCycle = tuple[int, int, int, int]


class _CycleCover:
    """The selected edges, with a union-find structure over their components.

    With SciPy's `DisjointSet`, a walk of 47,000 cells takes about 50% longer.
    """

    def __init__(self, cell_count: int) -> None:
        self.adjacency: list[list[int]] = [[] for _ in range(cell_count)]
        self._parents = list(range(cell_count))

    def find_root(self, cell: int) -> int:
        parents = self._parents
        while parents[cell] != cell:
            parents[cell] = parents[parents[cell]]
            cell = parents[cell]
        return cell

    def add_edge(self, source: int, target: int) -> None:
        self.adjacency[source].append(target)
        self.adjacency[target].append(source)
        self._parents[self.find_root(source)] = self.find_root(target)

    def remove_edge(self, source: int, target: int) -> None:
        self.adjacency[source].remove(target)
        self.adjacency[target].remove(source)

    def merge_square(self, a: int, b: int, c: int, d: int) -> None:
        """Replace edge a-b of the square a-b-c-d with a detour through c and d.

        They must be an edge of another cycle, or both be uncovered.
        """
        adjacency = self.adjacency
        if b not in adjacency[a] or self.find_root(a) == self.find_root(c):
            return
        if d in adjacency[c]:
            self.remove_edge(c, d)
        elif adjacency[c] or adjacency[d]:
            return
        else:
            self.add_edge(c, d)
        self.remove_edge(a, b)
        self.add_edge(b, c)
        self.add_edge(d, a)


def build_merged_cycle_walk(graph: CellGraph, direction: complex) -> list[int]:
    """Return a walk whose lanes run in `direction`: 1 for rows, or 1j for columns."""
    cover, squares = _CycleCover(len(graph)), _find_four_cycles(graph, direction)
    # Start with the squares of one regular lattice, or lanes would be misaligned behind each
    # obstacle.
    is_off_lattice = ((graph.tiles - graph.tiles.min(axis=0)) % 2).any(axis=1).tolist()
    for a, b, c, d in sorted(squares, key=lambda corners: is_off_lattice[corners[0]]):
        if not any(cover.adjacency[cell] for cell in (a, b, c, d)):
            for edge in ((a, b), (b, c), (c, d), (d, a)):
                cover.add_edge(*edge)
    # Build lanes first, then join them at their ends, which adds no turn.
    lengthwise_merges = [
        corners for a, b, c, d in squares for corners in ((d, a, b, c), (b, c, d, a))
    ]
    crosswise_merges = [
        corners for a, b, c, d in squares for corners in ((a, b, c, d), (c, d, a, b))
    ]
    for corners in (*lengthwise_merges, *crosswise_merges, *lengthwise_merges):
        cover.merge_square(*corners)
    for source, target in graph.edges.tolist():
        if cover.find_root(source) != cover.find_root(target):
            cover.add_edge(source, target)
            cover.add_edge(source, target)
    return graph.build_walk(_find_eulerian_circuit(cover))


def _find_four_cycles(graph: CellGraph, direction: complex) -> list[FourCycle]:
    """Return the 4-cycles lane by lane, each ordered along `direction` and then across it."""
    across = 1 + 1j - direction
    cells_by_position = {position: cell for cell, position in enumerate(graph.positions)}
    neighbors, cycles = graph.neighbors, []
    for lane, offset in product(
        *(range(max_index + 1) for max_index in graph.tiles.max(0)[:: -1 if direction == 1 else 1])
    ):
        if (a := cells_by_position.get(position := lane * across + offset * direction)) is not None:
            b, c, d = (
                cells_by_position.get(position + step, -1) for step in (direction, 1 + 1j, across)
            )
            if b in neighbors[a] and d in neighbors[a] and c in neighbors[b] and c in neighbors[d]:
                cycles.append((a, b, c, d))
    return cycles


def _find_eulerian_circuit(cover: _CycleCover) -> list[int]:
    """Return an Eulerian circuit of the selected edges, by Hierholzer's algorithm."""
    stack, circuit = [0], []
    while stack:
        if neighbors := cover.adjacency[stack[-1]]:
            stack.append(neighbors[-1])
            cover.remove_edge(stack[-2], stack[-1])
        else:
            circuit.append(stack.pop())
    return circuit
