"""Compares coverage plans with PyVRP's solution after 30 s and with the lawnmower pattern."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import pyvrp
from pyvrp.stop import MaxRuntime
from scipy.sparse.csgraph import shortest_path

from cuecard_robot.coverage.cell_graph import CellGraph
from cuecard_robot.coverage.planner import RobotGeometry, plan_coverage
from cuecard_robot.navigation.occupancy_grid import load_map
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.harness.cluster import CUECARD_COMMAND

MAX_PYVRP_CELLS = 1000
# The planner was tuned from the first start on each of the small maps, and not from the second.
STARTS_BY_MAP = {
    "movingai/room-32-32-4.map": [(3, 0), (18, 22)],
    "movingai/random-32-32-20.map": [(0, 0), (20, 14)],
    "movingai/Berlin_1_256.map": [(0, 0)],
    "ros-maps/aws-house/map.yaml": [(0, 0)],
}


def solve_with_pyvrp(cells: CellGraph, seconds: float) -> int:
    """Return PyVRP's move count. Returning to the start has zero cost, so the route is open."""
    distances = shortest_path(cells.adjacency_matrix, directed=False, unweighted=True).astype(int)
    distances[:, 0] = 0
    problem = pyvrp.ProblemData(
        [pyvrp.Location(x, y) for x, y in cells.tiles.tolist()],
        [pyvrp.Client(cell) for cell in range(1, len(cells))],
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType(1)],
        [distances],
        [distances * 0],
    )
    return int(pyvrp.solve(problem, MaxRuntime(seconds), collect_stats=False).best.distance())


def measure_map(file: Path, start: tuple[int, int], pyvrp_seconds: float) -> dict[str, object]:
    started_at = time.perf_counter()
    plan, decomposition = plan_coverage(grid := load_map(file), start, RobotGeometry())
    planned_at = time.perf_counter()
    command = [*CUECARD_COMMAND, "robot", "cover", str(file), "--plan-only", "--start", str(start)]
    subprocess.run(command, check=True, capture_output=True)
    seconds = {"planning": planned_at - started_at, "command": time.perf_counter() - planned_at}
    lawnmower_plan, _ = plan_coverage(grid, start, RobotGeometry(), "lawnmower")
    compared_fields = {"moves", "turns", "drive_seconds"}
    return {
        "map": file.name,
        "start": start,
        **plan.model_dump(include={"cells", "fewest_moves", *compared_fields}),
        **{name: round(duration, 2) for name, duration in seconds.items()},
        "lawnmower": lawnmower_plan.model_dump(include=compared_fields),
        "pyvrp": solve_with_pyvrp(decomposition.graph, pyvrp_seconds)
        if plan.cells < MAX_PYVRP_CELLS
        else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyvrp-seconds", type=float, default=30)
    pyvrp_seconds = parser.parse_args().pyvrp_seconds
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    for name, starts in STARTS_BY_MAP.items():
        for start in starts:
            print(
                json.dumps(measure_map(data_directory / "robot" / name, start, pyvrp_seconds)),
                flush=True,
            )


if __name__ == "__main__":
    main()
