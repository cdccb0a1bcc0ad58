"""A robot task that is running when the fault occurs: chime, drive across the map, chime."""

import asyncio
import json
import math
from collections import Counter
from contextlib import suppress
from typing import Any, NoReturn

import httpx2

from cuecard.concurrency.tasks import open_task_spawner
from loadtests.faults.deployment import Deployment, wait_until
from loadtests.faults.robot_skills import CHIME_LOG_FILE

ROBOT_PATH = "/robots/home"
HEARTBEAT_INTERVAL_SECONDS = 0.2
OBSERVATION_SECONDS = 1
PLACE_POSITIONS = {"desk": (7.0, 4.3), "sink": (1.0, 4.4)}


class RobotTaskProbe:
    """Starts the robot task and checks afterwards that it ran at most once."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        self._deployment = deployment
        self._task_path = f"{ROBOT_PATH}/tasks/{name}"
        self._chime_log_path = deployment.directory / CHIME_LOG_FILE

    async def get_status(self) -> Any:
        return await self._deployment.send_request("GET", ROBOT_PATH)

    async def start(self) -> None:
        self._chime_log_path.write_text("")
        position = (await self.get_status())["place"]
        furthest_place = max(
            PLACE_POSITIONS, key=lambda place: math.dist(position, PLACE_POSITIONS[place])
        )
        steps = [
            {"skill": "chime", "args": {"bell": "first"}},
            {"skill": "go_to", "args": {"place": furthest_place}},
            {"skill": "chime", "args": {"bell": "last"}},
        ]
        await self._deployment.send_request(
            "PUT", self._task_path, 10, json={"plan": json.dumps({"steps": steps})}
        )
        await self._deployment.send_request("POST", f"{self._task_path}/start", 10)

    async def send_heartbeats(self) -> NoReturn:
        """Send heartbeats during and after the fault, so a duplicate run would not time out."""

        async def send_heartbeat() -> None:
            with suppress(httpx2.HTTPError):
                await self._deployment.http.post(f"{self._task_path}/heartbeat", timeout=1)

        async with open_task_spawner() as spawn:
            while True:
                spawn(send_heartbeat())
                await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)

    async def find_violations(self, *, was_taken_over: bool) -> list[str]:
        async def has_ended() -> bool:
            return bool((await self.get_status())["task"]["state"] != "running")

        if not await wait_until(has_ended):
            return ["the robot's task never ended"]
        before = await self.get_status()
        await self._deployment.send_request(
            "POST", f"{self._task_path}/start"
        )  # Simulate a client's retry.
        await asyncio.sleep(OBSERVATION_SECONDS)
        after = await self.get_status()
        chime_counts = Counter(self._chime_log_path.read_text().split())
        checks = {
            "the robot moved again": after["place"] != before["place"],
            "the robot's task started again": after["task"]["state"] == "running",
            f"the robot's skill call counts are {dict(chime_counts)}": chime_counts["first"] != 1
            or chime_counts["last"] > 1,
            "the robot continued its task after a failover": was_taken_over
            and chime_counts["last"],
        }
        return [message for message, is_violated in checks.items() if is_violated]
