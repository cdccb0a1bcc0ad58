"""Connects a client to its session's robot."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from cuecard.bus import Bus, Subscription
from cuecard.bus.rpc import publish_message, send_request
from cuecard.errors import CuecardError
from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.robot import GetMapSnapshot, ResetRobot, RobotStatus, TaskHeartbeat
from cuecard_web.realtime.protocol import client_events as client
from cuecard_web.realtime.protocol.client_events import ClientError
from cuecard_web.realtime.protocol.server_events import ServerEventWriter, SessionConfig
from cuecard_web.robot_stop import RobotStopper

MOVING_INTERIM_INTERVAL_SECONDS = 0.4
"""While the robot moves, a stop command must be transcribed without waiting for a pause."""


class RobotHandler:
    """Handles stop, reset and heartbeat events, and forwards the robot's status and map."""

    def __init__(
        self,
        bus: Bus,
        stopper: RobotStopper,
        config: SessionConfig,
        events: ServerEventWriter,
        *,
        may_reset: bool,
    ) -> None:
        self._bus = bus
        self._stopper = stopper
        self._config = config
        self._events = events
        self._may_reset = may_reset
        self.is_moving = self._is_map_shown = self._client_sends_heartbeats = False
        self._session_task_id: str | None = None
        self._map_version: tuple[str | None, int] | None = None
        self._map_update_due = asyncio.Event()

    def stop_robot(self) -> None:
        if robot := self._config.robot:
            self._stopper.request_stop(robot)

    def check_for_stop_command(self, event: client.ClientEvent) -> None:
        parts = event.item.content if isinstance(event, client.CreateItem) else ()
        texts = [event.text] if isinstance(event, client.SendMessage) else [p.text for p in parts]
        if any(map(has_stop_command, texts)):
            self.stop_robot()

    async def handle_client_event(self, event: client.RobotEvent) -> None:
        if not (robot := self._config.robot):
            if isinstance(event, client.StopRobotEvent | client.ResetRobotEvent):
                raise ClientError("no_robot", "This session was not given a robot.")
            return
        match event:
            case client.StopRobotEvent():
                self.stop_robot()
            case client.ShowRobot():
                self._is_map_shown = True
                self._map_update_due.set()
            case client.RobotHeartbeat():
                self._client_sends_heartbeats = True
                await self._send_heartbeat(robot)
            case client.ResetRobotEvent() if not self._may_reset:
                raise ClientError("operator_only", "Only an operator can reset a robot.")
            case client.ResetRobotEvent():
                try:
                    await send_request(self._bus, ResetRobot(robot=robot), 1)
                except CuecardError as error:
                    raise ClientError("unavailable", f"Try again shortly: {error}") from None

    async def forward_statuses(self, statuses: Subscription) -> None:
        async for delivery in statuses:
            status = RobotStatus.decode(delivery.data)
            running_task = status.task if status.task and status.task.state == "running" else None
            self.is_moving = running_task is not None
            self._config.interim_interval_seconds = (
                MOVING_INTERIM_INTERVAL_SECONDS if self.is_moving else None
            )
            self._session_task_id = (
                running_task.id
                if running_task and running_task.session == self._config.id
                else None
            )
            # For a standard Realtime client, the open connection is the heartbeat.
            if not self._client_sends_heartbeats:
                await self._send_heartbeat(status.robot)
            if (
                self._is_map_shown
                or self._session_task_id
                or (status.task and self._client_sends_heartbeats)
            ):
                self._events.emit("cuecard.robot.status", **status.model_dump(mode="json"))
            if self._is_map_shown and self._map_version != (
                map_version := _get_map_version(status)
            ):
                self._map_version = map_version
                self._map_update_due.set()

    async def send_map_updates(self, robot: str) -> NoReturn:
        while True:
            await self._map_update_due.wait()
            self._map_update_due.clear()
            # A robot publishes its status on startup, which triggers a retry.
            with suppress(CuecardError):
                map_view = await send_request(self._bus, GetMapSnapshot(robot=robot))
                self._map_version = _get_map_version(map_view.status)
                self._events.emit("cuecard.robot.floor", **map_view.model_dump(mode="json"))

    async def _send_heartbeat(self, robot: str) -> None:
        if self._session_task_id:
            await publish_message(self._bus, TaskHeartbeat(robot=robot, task=self._session_task_id))


def _get_map_version(status: RobotStatus) -> tuple[str | None, int]:
    return status.task.id if status.task else None, status.drawing
