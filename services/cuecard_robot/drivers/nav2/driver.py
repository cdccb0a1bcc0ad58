"""Drives a ROS 2 robot through Nav2's `NavigateToPose` action."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import CuecardError, UnavailableError
from cuecard_robot.drivers.nav2.action_client import (
    ABORTED,
    SUCCEEDED,
    ActionClient,
    ActionTimeouts,
    describe_failure,
)
from cuecard_robot.drivers.nav2.messages import (
    LaserScan,
    NavigationFeedback,
    PoseWithCovarianceStamped,
    build_navigation_goal,
)
from cuecard_robot.drivers.nav2.rosbridge_client import RosbridgeConnection, RosbridgeMessage
from cuecard_robot.drivers.protocol import BlockedError, GoalRejectedError, Pose

NAVIGATE_ACTION = "/navigate_to_pose"
NAVIGATE_ACTION_TYPE = "nav2_msgs/action/NavigateToPose"
MAX_SEGMENT_METERS = 0.5
MAX_DEVIATION_METERS = 0.15
# Nav2's default goal tolerance is 0.25 m.
ARRIVAL_TOLERANCE_METERS = 0.3
MIN_TRAJECTORY_STEP_METERS = 0.01
CORRIDOR_LENGTH_METERS = 1.0
CORRIDOR_HALF_WIDTH_METERS = 0.4
ASSUMED_OBSTACLE_DISTANCE_METERS = 0.35
SCAN_THROTTLE_MS = 200
MAX_SCAN_AGE_SECONDS = 1.0
DEFAULT_TIMEOUTS = ActionTimeouts()


@dataclass(frozen=True)
class LineSegment:
    """Describes a straight path between two map positions."""

    start: complex
    end: complex

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    @property
    def heading(self) -> complex:
        return (self.end - self.start) / self.length

    def project_point(self, position: complex) -> complex:
        distance = ((position - self.start) / self.heading).real
        return self.start + self.heading * min(max(distance, 0), self.length)

    def split_into_waypoints(self) -> list[complex]:
        segment_count = math.ceil(self.length / MAX_SEGMENT_METERS)
        return [
            self.start + (self.end - self.start) * (index + 1) / segment_count
            for index in range(segment_count)
        ]


class Nav2Driver:
    """Sends short segments and monitors the deviation, because Nav2 chooses its own route."""

    def __init__(self, action_client: ActionClient, timeouts: ActionTimeouts) -> None:
        self._action_client, self._timeouts = action_client, timeouts
        self._scan: tuple[LaserScan, Pose, float] | None = None
        self._line: LineSegment | None = None
        self._deviated: asyncio.Future[None] = asyncio.Future()
        self._clock = asyncio.get_running_loop().time
        self._last_feedback_at = 0.0
        self.pose: Pose | None = None
        self.trajectory: list[complex] = []

    @classmethod
    @asynccontextmanager
    async def open(
        cls, url: str, actions: Sequence[str], timeouts: ActionTimeouts = DEFAULT_TIMEOUTS
    ) -> AsyncIterator[Nav2Driver]:
        """Connect in the background. `actions` names the other actions that `halt` cancels."""
        client = ActionClient(url, [NAVIGATE_ACTION, *actions], timeouts)
        driver = cls(client, timeouts)
        async with run_in_background(client.maintain_connections(driver._subscribe_to_sensors)):
            try:
                yield driver
            finally:
                if client.active_goals:
                    with suppress(UnavailableError):
                        await client.halt()

    def check_connection(self) -> None:
        self._action_client.check_connection()

    async def drive_to(self, goal: complex) -> None:
        connection = self._action_client.goal_connection
        if self.pose is None:
            raise UnavailableError("no pose has been received on /amcl_pose")
        line = LineSegment(self.pose.position, goal)
        if line.length < MIN_TRAJECTORY_STEP_METERS:
            return
        self._extend_trajectory(line.start)
        self._line, self._deviated = line, asyncio.Future()
        try:
            for waypoint in line.split_into_waypoints():
                if not await self._navigate_to_waypoint(connection, Pose(waypoint, line.heading)):
                    await self.halt()
                    raise BlockedError(self._locate_obstacle(line))
        finally:
            self._line = None

    async def run_action(self, action: str, action_type: str, goal: Any) -> None:
        """Run a ROS action.

        The caller must set a timeout, because a rejected goal is indistinguishable from one that
        sends no feedback.
        """
        connection = self._action_client.goal_connection
        await self._action_client.require_cancellable(action)
        handle = await self._action_client.send_goal(action, action_type, goal, lambda _: None)
        await connection.wait_for_any(handle.result)
        if (message := handle.result.result()).status != SUCCEEDED:
            raise CuecardError(describe_failure(action, message))

    async def halt(self) -> None:
        await self._action_client.halt()

    async def _navigate_to_waypoint(self, connection: RosbridgeConnection, waypoint: Pose) -> bool:
        """Send one goal and wait for its result. Return False if the robot was blocked."""
        args, timeouts = build_navigation_goal(waypoint), self._timeouts
        goal = await self._action_client.send_goal(
            NAVIGATE_ACTION, NAVIGATE_ACTION_TYPE, args, self._on_feedback
        )
        segment_deadline = goal.sent_at + timeouts.segment_seconds
        while not goal.result.done():
            deadline = (
                self._last_feedback_at + timeouts.feedback_seconds
                if goal.accepted
                else goal.sent_at + timeouts.acceptance_seconds
            )
            if self._deviated.done() or self._clock() > segment_deadline:
                return False
            if self._clock() > deadline:
                was_accepted = goal.accepted
                await self.halt()
                if was_accepted:
                    raise UnavailableError(
                        f"Nav2 sent no feedback for {timeouts.feedback_seconds} s"
                    )
                raise GoalRejectedError("Nav2 did not accept the goal; is it active?")
            wait_seconds = min(
                min(deadline, segment_deadline) - self._clock(), timeouts.feedback_seconds
            )
            await connection.wait_for_any(goal.result, self._deviated, timeout=wait_seconds)
        message = goal.result.result()
        if message.status not in (SUCCEEDED, ABORTED):
            raise CuecardError(describe_failure(NAVIGATE_ACTION, message))
        # Nav2 also reports success when it only gets near a goal that is occupied.
        has_arrived = (
            self.pose is not None
            and abs(self.pose.position - waypoint.position) <= ARRIVAL_TOLERANCE_METERS
        )
        return message.status == SUCCEEDED and has_arrived and not self._deviated.done()

    def _locate_obstacle(self, line: LineSegment) -> list[complex]:
        """Return the LIDAR hits in the corridor ahead, or else a point just ahead on `line`."""
        position = line.project_point(self.pose.position if self.pose else line.start)
        corridor = LineSegment(position, position + line.heading * CORRIDOR_LENGTH_METERS)
        scan_points = []
        if self._scan and self._clock() - self._scan[2] < MAX_SCAN_AGE_SECONDS:
            scan_points = self._scan[0].to_map_points(self._scan[1])
        hits = [
            hit
            for hit in scan_points
            if (projection := corridor.project_point(hit)) != position
            and abs(hit - projection) <= CORRIDOR_HALF_WIDTH_METERS
        ]
        return hits or [position + line.heading * ASSUMED_OBSTACLE_DISTANCE_METERS]

    async def _subscribe_to_sensors(self, connection: RosbridgeConnection) -> None:
        pose_type = "geometry_msgs/msg/PoseWithCovarianceStamped"
        await connection.subscribe("/amcl_pose", pose_type, self._on_pose_estimate)
        await connection.subscribe(
            "/scan", "sensor_msgs/msg/LaserScan", self._on_scan, SCAN_THROTTLE_MS
        )

    def _on_pose_estimate(self, message: RosbridgeMessage) -> None:
        self._update_pose(
            PoseWithCovarianceStamped.model_validate(message.msg).pose.pose.to_planar_pose()
        )

    def _on_feedback(self, message: RosbridgeMessage) -> None:
        self._update_pose(
            NavigationFeedback.model_validate(message.values).current_pose.pose.to_planar_pose()
        )
        self._last_feedback_at = self._clock()

    def _on_scan(self, message: RosbridgeMessage) -> None:
        if self.pose:
            self._scan = LaserScan.model_validate(message.msg), self.pose, self._clock()

    def _update_pose(self, pose: Pose) -> None:
        self.pose = pose
        if self._action_client.active_goals:
            self._extend_trajectory(pose.position)
        deviation = (
            abs(pose.position - self._line.project_point(pose.position)) if self._line else 0
        )
        if deviation > MAX_DEVIATION_METERS and not self._deviated.done():
            self._deviated.set_result(None)

    def _extend_trajectory(self, position: complex) -> None:
        if not self.trajectory or abs(position - self.trajectory[-1]) >= MIN_TRAJECTORY_STEP_METERS:
            self.trajectory.append(position)
