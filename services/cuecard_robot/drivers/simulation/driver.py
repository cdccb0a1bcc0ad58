"""Adapts the simulator to the `Driver` protocol."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuecard_robot.drivers.protocol import BlockedError, Pose
from cuecard_robot.drivers.simulation.controller import (
    GOAL_TOLERANCE_METERS,
    FollowerType,
    compute_safe_speed,
    compute_velocity,
)
from cuecard_robot.drivers.simulation.physics import STEP_SECONDS, Obstacle, Simulator
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid

STALL_SPEED_METERS_PER_SECOND = 0.02
STALL_TIMEOUT_SECONDS = 1.0
DEFAULT_OBSTACLE_RADIUS_METERS = 0.15
# After a blockage, this many goals use turn-and-drive, because cutting a corner would hit the same
# obstacle.
RECOVERY_GOAL_COUNT = 4


@dataclass(frozen=True)
class SimulatorOptions:
    """Configures a simulated run."""

    follower: FollowerType = "turn-and-drive"
    obstacles: Sequence[Obstacle] = ()
    speed: float | None = None
    """A multiple of real time. With None, the simulation never sleeps."""
    seed: int = 0


class SimulatedDriver:
    """Steers the simulator with a path follower, whose speed the collision monitor limits."""

    def __init__(
        self, grid: OccupancyGrid, radius: float, pose: Pose, options: SimulatorOptions
    ) -> None:
        self._origin, step = grid.frame
        self._rotation = step / abs(step)
        self._radius, self._options = radius, options
        obstacles = [
            Obstacle(self._to_grid_frame(obstacle.position), obstacle.radius)
            for obstacle in options.obstacles
        ]
        grid_pose = Pose(self._to_grid_frame(pose.position), pose.heading / self._rotation)
        self.simulator = Simulator(grid.free, abs(step), radius, grid_pose, obstacles, options.seed)
        self.trajectory = [pose.position]
        self._remaining_recovery_goals = 0

    @property
    def pose(self) -> Pose:
        estimate = self.simulator.estimated_pose
        return Pose(self._to_map_frame(estimate.position), estimate.heading * self._rotation)

    def check_connection(self) -> None:
        """The simulator is in this process, so there is no connection to lose."""

    async def drive_to(self, goal: complex) -> None:
        simulator, goal, stalled_seconds = self.simulator, self._to_grid_frame(goal), 0.0
        follower = "turn-and-drive" if self._remaining_recovery_goals else self._options.follower
        self._remaining_recovery_goals = max(0, self._remaining_recovery_goals - 1)
        while abs(goal - simulator.estimated_pose.position) > GOAL_TOLERANCE_METERS[follower]:
            requested_speed, turn_rate = compute_velocity(follower, simulator.estimated_pose, goal)
            safe_speed = (
                compute_safe_speed(simulator.scan_lidar(), self._radius)
                if requested_speed or simulator.speed
                else 0
            )
            stalled_seconds += STEP_SECONDS * (
                safe_speed < STALL_SPEED_METERS_PER_SECOND < requested_speed
            )
            if stalled_seconds > STALL_TIMEOUT_SECONDS:
                self._remaining_recovery_goals = RECOVERY_GOAL_COUNT
                raise BlockedError(self._scan_obstacle_points())
            simulator.step(min(requested_speed, safe_speed), turn_rate)
            if simulator.speed:
                self.trajectory.append(self._to_map_frame(simulator.true_pose.position))
            if self._options.speed:
                await asyncio.sleep(STEP_SECONDS / self._options.speed)

    async def run_action(self, action: str, action_type: str, goal: Any) -> None:
        """Do nothing: the simulator has no ROS, so only the skill's effects apply."""

    async def halt(self) -> None:
        self.simulator.speed = 0

    def _scan_obstacle_points(self) -> list[complex]:
        """Return the LIDAR hits in the map frame.

        Each is moved 1 cm outward, so that noise does not thicken the known walls.
        """
        scan, pose = self.simulator.scan_lidar(), self.pose
        return list(pose.position + pose.heading * scan * (1 + 0.01 / np.abs(scan)))

    def _to_grid_frame(self, position: complex) -> complex:
        return (position - self._origin) / self._rotation

    def _to_map_frame(self, position: complex) -> complex:
        return position * self._rotation + self._origin
