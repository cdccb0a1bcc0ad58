"""A fake rosbridge server with the quirks of version 2.1.0, and a fast robot that runs Nav2."""

import asyncio
import cmath
import json
import math
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from cuecard.concurrency.tasks import open_task_spawner

NAVIGATE = "/navigate_to_pose"
NAVIGATE_TYPE = "nav2_msgs/action/NavigateToPose"
PICK = "/gripper/pick"
PICK_TYPE = "my_robot/action/Pick"
SUCCEEDED = 4
CANCELLED = 5
ABORTED = 6
TICK_SECONDS = 0.01
LIDAR_BEAM_COUNT = 72
ODOMETRY_DRIFT_METERS = 3 + 2j


@dataclass(eq=False)
class Goal:
    """One action goal that the client sent."""

    action: str
    args: dict
    cancelled: bool = False


@dataclass
class FakeRosbridge:
    """Simulates the robot and its action servers. Positions are complex numbers, in meters."""

    position: complex = 0j
    heading: complex = 1
    meters_per_tick: float = 0.05
    """At 0, a goal runs until it is cancelled."""
    veer: complex = 1
    """A unit vector that rotates each step away from the target."""
    obstacles: list[complex] = field(default_factory=list)
    actions: dict[str, str] = field(
        default_factory=lambda: {NAVIGATE: NAVIGATE_TYPE, PICK: PICK_TYPE}
    )
    outcome: int | None = None
    """If set, every goal ends immediately with this status."""
    rejects: bool = False
    sends_feedback: bool = True
    accepts_after_cancel_count: int = 0
    """A goal is pending, and no cancel finds it, until `cancel_count` reaches this."""
    brake_seconds: float = 0.1
    url: str = ""
    goals: list[Goal] = field(default_factory=list)
    """Every goal received, including finished ones."""
    running: set[Goal] = field(default_factory=set)
    cancel_count: int = 0
    sockets: list = field(default_factory=list)
    _topics: set = field(default_factory=set)
    _cancel_received: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_moving(self):
        return any(goal.action == NAVIGATE for goal in self.running)

    def disconnect(self, sockets=None):
        for socket in sockets or self.sockets:
            socket.transport.abort()

    async def _handle_connection(self, socket):
        """Handle messages serially, so that nothing is read while a goal runs."""
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            async for text in socket:
                message = json.loads(text)
                await getattr(self, f"_{message['op']}")(socket, message)
        self.sockets.remove(socket)

    async def _subscribe(self, socket, message):
        self._topics.add((socket, message["topic"]))
        await self._publish_topics()

    async def _cancel_action_goal(self, socket, message):
        """Do nothing, since the goal has already ended when this message is read."""

    async def _call_service(self, socket, message):
        action = message["service"].removesuffix("/_action/cancel_goal")
        is_known_service = (
            action in self.actions and message["type"] == "action_msgs/srv/CancelGoal"
        )
        goals = [goal for goal in self.running if goal.action == action and not goal.cancelled]
        self.cancel_count += 1
        self._cancel_received.set()
        for goal in goals:
            goal.cancelled = True
        values = {"return_code": 0, "goals_canceling": [{"goal_id": {}} for _ in goals]}
        values = values if is_known_service else f"Service {message['service']} does not exist"
        await send(
            socket, "service_response", id=message["id"], values=values, result=is_known_service
        )

    async def _send_action_goal(self, socket, message):
        self.goals.append(goal := Goal(message["action"], message["args"]))

        async def send_reply(op, **fields):
            await send(socket, op, id=message["id"], action=goal.action, **fields)

        if self.actions.get(goal.action) != message["action_type"]:
            values = f"Unable to import {message['action_type']}"
            await send_reply("action_result", values=values, status=0, result=False)
        elif self.rejects:
            await socket.wait_closed()
        else:
            # The goal runs on the robot, so it outlives the connection.
            await asyncio.wait(
                [self._spawn(self._run_goal(goal, send_reply, message.get("feedback")))]
            )

    async def _run_goal(self, goal, send_reply, is_feedback_requested):
        while self.cancel_count < self.accepts_after_cancel_count:
            self._cancel_received.clear()
            await self._cancel_received.wait()
        self.running.add(goal)
        status = self.outcome
        while not status:
            await asyncio.sleep(TICK_SECONDS)
            if goal.cancelled:
                await asyncio.sleep(self.brake_seconds)
                status = CANCELLED
            elif goal.action != NAVIGATE:
                status = SUCCEEDED if self.meters_per_tick else None
            else:
                position = goal.args["pose"]["pose"]["position"]
                target = complex(position["x"], position["y"])
                status = self._advance(target)
                await self._publish_topics()
                if is_feedback_requested and self.sends_feedback:
                    distance, pose = (
                        abs(target - self.position),
                        self._build_stamped_pose(self.position),
                    )
                    values = {"current_pose": pose, "distance_remaining": distance}
                    await send_reply("action_feedback", values=values)
        self.running.remove(goal)
        values = {"error_code": 1, "error_msg": "it slipped"} if status == ABORTED else {}
        await send_reply("action_result", values=values, status=status, result=True)

    def _advance(self, target):
        if abs(target - self.position) <= self.meters_per_tick:
            self.position = target
            return SUCCEEDED
        self.heading = cmath.rect(1, cmath.phase((target - self.position) * self.veer))
        next_position = self.position + self.heading * self.meters_per_tick
        if any(abs(obstacle - next_position) < 0.3 for obstacle in self.obstacles):
            return ABORTED
        self.position = next_position
        return None

    def _build_stamped_pose(self, position, frame="map"):
        half_yaw = cmath.phase(self.heading) / 2
        pose = {
            "position": {"x": position.real, "y": position.imag, "z": 0},
            "orientation": {"x": 0, "y": 0, "z": math.sin(half_yaw), "w": math.cos(half_yaw)},
        }
        return {"header": {"frame_id": frame}, "pose": pose}

    async def _publish_topics(self):
        ranges, angle_increment = [None] * LIDAR_BEAM_COUNT, math.tau / LIDAR_BEAM_COUNT
        for obstacle in self.obstacles:
            distance, angle = cmath.polar((obstacle - self.position) / self.heading)
            ranges[round(angle / angle_increment) % LIDAR_BEAM_COUNT] = distance
        scan = {
            "angle_min": 0,
            "angle_increment": angle_increment,
            "range_min": 0.1,
            "range_max": 8,
        }
        messages = {"/scan": scan | {"ranges": ranges}}
        for topic, stamped in (
            ("/amcl_pose", self._build_stamped_pose(self.position)),
            ("/odom", self._build_stamped_pose(self.position + ODOMETRY_DRIFT_METERS, "odom")),
        ):
            messages[topic] = stamped | {"pose": {"pose": stamped["pose"]}}
        for socket, topic in list(self._topics):
            await send(socket, "publish", topic=topic, msg=messages[topic])


async def send(socket, op, **fields):
    with suppress(ConnectionClosed):
        await socket.send(json.dumps({"op": op, **fields}))


@asynccontextmanager
async def serve_rosbridge(position=0j, port=0, **options):
    """Yield a `FakeRosbridge`, whose fields may be changed at any time."""
    robot = FakeRosbridge(position, **options)
    async with (
        serve(robot._handle_connection, "127.0.0.1", port) as server,
        open_task_spawner() as robot._spawn,
    ):
        robot.url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield robot
        finally:
            robot.disconnect()
