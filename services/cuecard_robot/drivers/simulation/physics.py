"""Simulates a differential-drive robot with a LIDAR, among obstacles that are not on its map.

Positions are complex numbers, in meters from the grid's first pixel, along its columns and rows.
"""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from cuecard_robot.drivers.protocol import Pose
from cuecard_robot.navigation.occupancy_grid import Mask

PointArray = NDArray[np.complex128]
STEP_SECONDS = 0.1
MAX_ACCELERATION_METERS_PER_SECOND_SQUARED = 1.0
WHEEL_SLIP_RATIO = 0.03
# Localization is modeled as a noisy fix, which corrects the odometry a little at each step.
FIX_NOISE_METERS = 0.01
FIX_NOISE_RADIANS = 0.01
FIX_GAIN = 0.1
BEAM_DIRECTIONS = np.exp(2j * np.pi * np.arange(90) / 90)
RANGE_STEP_METERS = 0.01
RANGE_NOISE_METERS = 0.002
LIDAR_RANGE_METERS = 0.35


@dataclass(frozen=True)
class Obstacle:
    """Describes a circular obstacle that is not on the map."""

    position: complex
    radius: float


class Simulator:
    """Integrates the robot's true and estimated poses in fixed time steps."""

    def __init__(
        self,
        free: Mask,
        resolution: float,
        radius: float,
        pose: Pose,
        obstacles: Sequence[Obstacle] = (),
        seed: int = 0,
    ) -> None:
        self._blocked = np.pad(~free, 1, constant_values=True)
        self._resolution = resolution
        self._radius = radius
        self._obstacles = obstacles
        self._random, self._noise = Random(seed), np.random.default_rng(seed)
        self._ranges = np.arange(radius / 2, radius + LIDAR_RANGE_METERS, RANGE_STEP_METERS)
        self.true_pose = self.estimated_pose = pose
        self.speed = 0.0
        self.elapsed_seconds = 0.0
        self.collided = False

    def step(self, speed: float, turn_rate: float) -> None:
        gauss = self._random.gauss
        max_speed_change = MAX_ACCELERATION_METERS_PER_SECOND_SQUARED * STEP_SECONDS
        self.speed += max(-max_speed_change, min(max_speed_change, speed - self.speed))
        distance, angle = self.speed * STEP_SECONDS, turn_rate * STEP_SECONDS
        slip = gauss(0, WHEEL_SLIP_RATIO * (abs(angle) + distance))
        self.true_pose = true_pose = self.true_pose.advance(
            distance * gauss(1, WHEEL_SLIP_RATIO), angle + slip
        )
        odometry = self.estimated_pose.advance(distance, angle)
        fix = true_pose.position + complex(gauss(0, FIX_NOISE_METERS), gauss(0, FIX_NOISE_METERS))
        heading_error = cmath.phase(true_pose.heading / odometry.heading) + gauss(
            0, FIX_NOISE_RADIANS
        )
        self.estimated_pose = Pose(
            odometry.position + FIX_GAIN * (fix - odometry.position),
            odometry.heading * cmath.rect(1, FIX_GAIN * heading_error),
        )
        self.elapsed_seconds += STEP_SECONDS
        if distance:
            self.collided |= self._is_colliding(true_pose.position)

    def scan_lidar(self) -> PointArray:
        """Return the LIDAR hits in the robot's frame, whose positive real axis points forward."""
        points = self.true_pose.position + self.true_pose.heading * np.outer(
            BEAM_DIRECTIONS, self._ranges
        )
        rows, columns = (
            (coordinates / self._resolution + 1.5).astype(int).clip(0, size - 1)
            for coordinates, size in zip(
                (points.imag, points.real), self._blocked.shape, strict=True
            )
        )
        hits = self._blocked[rows, columns]
        for obstacle in self._obstacles:
            if (
                abs(obstacle.position - self.true_pose.position)
                < obstacle.radius + self._ranges[-1]
            ):
                hits |= np.abs(points - obstacle.position) < obstacle.radius
        has_hit = hits.any(axis=1)
        ranges = self._ranges[hits.argmax(axis=1)[has_hit]] - RANGE_STEP_METERS / 2
        hit_points: PointArray = BEAM_DIRECTIONS[has_hit] * self._noise.normal(
            ranges, RANGE_NOISE_METERS
        )
        return hit_points

    def _is_colliding(self, position: complex) -> bool:
        if any(
            abs(position - obstacle.position) < obstacle.radius + self._radius
            for obstacle in self._obstacles
        ):
            return True
        column, row = position.real / self._resolution + 1, position.imag / self._resolution + 1
        radius_pixels = self._radius / self._resolution
        left, top = max(0, int(column - radius_pixels)), max(0, int(row - radius_pixels))
        rows, columns = self._blocked[
            top : int(row + radius_pixels) + 2, left : int(column + radius_pixels) + 2
        ].nonzero()
        offsets = np.abs([columns + left - column, rows + top - row]) - 0.5
        return bool((np.hypot(*offsets.clip(0)) < radius_pixels).any())
