"""Simulates coverage runs in rooms with obstacles that are not on the map."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from random import Random
from statistics import mean

import numpy as np

from cuecard_robot.coverage.planner import RobotGeometry
from cuecard_robot.drivers.simulation.coverage_run import CoverageRunResult, simulate_coverage
from cuecard_robot.drivers.simulation.driver import SimulatorOptions
from cuecard_robot.drivers.simulation.physics import Obstacle
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid

RESOLUTION_METERS = 0.05
START_POSITION = 0.4 + 0.4j


def simulate_random_room(seed: int) -> CoverageRunResult:
    """Cover a room of 2 to 3 m per side with a partial wall and one to three obstacles.

    Obstacle sizes range from a chair leg to a trash can.
    """
    random = Random(seed)
    free = np.ones((random.randint(40, 60), random.randint(40, 60)), bool)
    free[: random.randint(0, 20), random.randint(20, 35)] = False
    height, width = np.multiply(free.shape, RESOLUTION_METERS)
    obstacles: list[Obstacle] = []
    while len(obstacles) <= seed % 3:
        position = complex(random.uniform(0, width), random.uniform(0, height))
        if abs(position - START_POSITION) > 0.6:
            obstacles.append(Obstacle(position, random.uniform(0.02, 0.25)))
    options = SimulatorOptions("pursuit" if seed % 2 else "turn-and-drive", obstacles, seed=seed)
    return simulate_coverage(
        OccupancyGrid(free, RESOLUTION_METERS),
        (START_POSITION.real, START_POSITION.imag),
        RobotGeometry(),
        options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        runs = list(
            pool.map(simulate_random_room, range(options.seed, options.seed + options.runs))
        )
    counts = {
        name: sum(getattr(run, name) for run in runs) for name in ("collided", "gave_up", "replans")
    }
    coverage = round(mean(run.coverage for run in runs), 3)
    print(json.dumps({"runs": len(runs), **counts, "coverage": coverage}))


if __name__ == "__main__":
    main()
