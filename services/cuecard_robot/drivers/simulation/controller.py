"""Two waypoint followers, and the collision monitor that limits their speed. It does no I/O."""

import cmath
import math
from typing import Literal

import numpy as np

from cuecard_robot.coverage.planner import MAX_SPEED_METERS_PER_SECOND, MAX_TURN_RADIANS_PER_SECOND
from cuecard_robot.drivers.protocol import Pose
from cuecard_robot.drivers.simulation.physics import (
    MAX_ACCELERATION_METERS_PER_SECOND_SQUARED,
    STEP_SECONDS,
    PointArray,
)

FollowerType = Literal["turn-and-drive", "pursuit"]
GOAL_TOLERANCE_METERS: dict[FollowerType, float] = {"turn-and-drive": 0.015, "pursuit": 0.06}
HEADING_TOLERANCE_RADIANS = 0.08
STEERING_GAIN = 4
MIN_CLEARANCE_METERS = 0.015


def compute_velocity(follower: FollowerType, pose: Pose, goal: complex) -> tuple[float, float]:
    """Return the speed and turn rate toward `goal`.

    The pursuit follower keeps moving while it turns.
    """
    distance, bearing = cmath.polar((goal - pose.position) / pose.heading)
    turn_rate = max(
        -MAX_TURN_RADIANS_PER_SECOND, min(MAX_TURN_RADIANS_PER_SECOND, STEERING_GAIN * bearing)
    )
    speed = min(MAX_SPEED_METERS_PER_SECOND, _compute_braking_speed(distance))
    if follower == "pursuit":
        return speed * max(0, math.cos(bearing)) ** 4, turn_rate
    return speed * (abs(bearing) < HEADING_TOLERANCE_RADIANS), turn_rate


def compute_safe_speed(scan: PointArray, radius: float) -> float:
    """Return the highest speed from which the robot can brake before every point in its path.

    It uses only `scan`, and no map or plan.
    """
    safety_radius = radius + MIN_CLEARANCE_METERS
    points_ahead = scan[(scan.real > 0) & (np.abs(scan.imag) < safety_radius)]
    free_distance = (points_ahead.real - np.sqrt(safety_radius**2 - points_ahead.imag**2)).min(
        initial=math.inf
    )
    return _compute_braking_speed(max(0, free_distance))


def _compute_braking_speed(distance: float) -> float:
    """Return the highest speed that can brake within `distance`, allowing for control latency."""
    latency_speed = 1.5 * STEP_SECONDS * MAX_ACCELERATION_METERS_PER_SECOND_SQUARED
    return (
        math.sqrt(latency_speed**2 + 2 * MAX_ACCELERATION_METERS_PER_SECOND_SQUARED * distance)
        - latency_speed
    )
