"""The interface to a robot's base. Positions are complex numbers, in meters on the map."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from cuecard.errors import CuecardError


@dataclass(frozen=True)
class Pose:
    """A position and a heading in the plane."""

    position: complex
    heading: complex
    """A unit vector."""

    def advance(self, distance: float, angle: float) -> Pose:
        position = self.position + distance * self.heading * cmath.rect(1, angle / 2)
        return Pose(position, self.heading * cmath.rect(1, angle))


class BlockedError(CuecardError):
    """An obstacle made the robot halt before it reached its goal."""

    def __init__(self, obstacle_points: Sequence[complex]) -> None:
        super().__init__("an obstacle blocks the route")
        self.obstacle_points = obstacle_points
        """The known points of the obstacle."""


class GoalRejectedError(CuecardError):
    """The robot's navigation stack did not accept a goal."""


class Driver(Protocol):
    """Moves a simulated or real robot.

    Any operation may raise `UnavailableError`. After canceling one, the caller must call `halt`.
    """

    trajectory: list[complex]
    """The driver appends each position, and the caller clears the list when a task starts."""

    @property
    def pose(self) -> Pose | None:
        """The latest pose, or None until the robot has reported one."""

    def check_connection(self) -> None:
        """Raise `UnavailableError` if the robot cannot be reached. It does no I/O."""

    async def drive_to(self, goal: complex) -> None:
        """Drive straight to `goal`, on a line that the caller has checked.

        It raises `BlockedError` if an obstacle is in the way, or `GoalRejectedError`.
        """

    async def run_action(self, action: str, action_type: str, goal: Any) -> None:
        """Run a ROS action to completion, and raise `CuecardError` unless it succeeds."""

    async def halt(self) -> None:
        """Cancel every goal, whichever client sent it, and wait until the robot has halted."""
