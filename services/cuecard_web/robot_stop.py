"""Repeats a stop request until the robot acknowledges it."""

import asyncio

from tenacity import retry, retry_if_exception_type, wait_fixed

from cuecard.bus import Bus
from cuecard.bus.rpc import publish_message, send_request
from cuecard.concurrency.tasks import TaskSpawner, run_in_background
from cuecard.errors import CuecardError
from cuecard.messages.robot import RobotStatus, StopRobot

REPEAT_INTERVAL_SECONDS = 0.1
RESPONSE_TIMEOUT_SECONDS = 2
MAX_STOP_TASKS = 1000


async def send_stop_until_acknowledged(bus: Bus, robot: str) -> RobotStatus:
    request = StopRobot(robot=robot)

    async def publish_repeatedly() -> None:
        while True:
            await asyncio.sleep(REPEAT_INTERVAL_SECONDS)
            await publish_message(bus, request)

    @retry(retry=retry_if_exception_type(CuecardError), wait=wait_fixed(REPEAT_INTERVAL_SECONDS))
    async def request_with_retries() -> RobotStatus:
        return await send_request(bus, request, RESPONSE_TIMEOUT_SECONDS)

    async with run_in_background(publish_repeatedly()):
        return await request_with_retries()


class RobotStopper:
    """Sends stop requests from background tasks, which outlive the requesting connection."""

    def __init__(self, bus: Bus, spawn: TaskSpawner) -> None:
        self._bus = bus
        self._spawn = spawn
        self._stop_tasks: dict[str, asyncio.Task[object]] = {}

    def request_stop(self, robot: str) -> None:
        if previous_task := self._stop_tasks.pop(robot, None):
            previous_task.cancel()
        if len(self._stop_tasks) >= MAX_STOP_TASKS:
            self._stop_tasks.pop(next(iter(self._stop_tasks))).cancel()
        self._stop_tasks[robot] = self._spawn(send_stop_until_acknowledged(self._bus, robot))
