"""Detects recovery: a new turn gets a spoken reply, and the faulted service works again."""

import asyncio
import time
from contextlib import suppress

import httpx2

from cuecard.concurrency.tasks import open_task_spawner, run_in_background
from loadtests.faults.booking_tool import build_booking_scenario
from loadtests.faults.deployment import WAIT_TIMEOUT_SECONDS, Deployment, wait_until
from loadtests.faults.robot_task import ROBOT_PATH
from testkit.clients.conversation_client import ConversationClient, open_conversation_client

PROBE_INTERVAL_SECONDS = 0.1


async def wait_for_reply(client: ConversationClient) -> float | None:
    """Send a text turn and return the time of its first audio. Retry only if reported lost."""
    for attempt in range(3):
        exchange = await client.run_text_turn(f"Typed after the fault, try {attempt}")
        if exchange.reply is not None:
            return exchange.first_audio_at
        if not exchange.is_lost:
            break
    return None


async def wait_for_service(
    deployment: Deployment, target: str, client: ConversationClient, name: str
) -> float | None:
    """Return the time at which `target` works again, for services that a text turn bypasses."""
    with suppress(TimeoutError):
        async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
            match target:
                case "audio":
                    await _wait_for_audio_service(client)
                case "vision" | "avatar":
                    standby = deployment.cluster.get_replicas(target)[-1]
                    await wait_until(
                        lambda: asyncio.to_thread(standby.read_metric, "cuecard_sessions")
                    )
                    while target == "vision" and not await client.wait_for_next_event(
                        "cuecard.face"
                    ):
                        pass
                case "tools":
                    return await _wait_for_tool_call(deployment, f"after-{name}")
                case "robot":
                    await _wait_for_robot_service(deployment)
            return time.monotonic()
    return None


async def _wait_for_audio_service(client: ConversationClient) -> None:
    """Commit an empty input buffer until the error arrives, which only `audio` can produce."""

    async def send_commits() -> None:
        while True:
            await asyncio.sleep(PROBE_INTERVAL_SECONDS)
            await client.realtime.send("input_audio_buffer.commit")

    async with run_in_background(send_commits()):
        while not await client.wait_for_next_event("input_audio_buffer_commit_empty"):
            pass


async def _wait_for_tool_call(deployment: Deployment, name: str) -> float:
    deployment.booking_tool.response_allowed[name].set()
    async with open_conversation_client(deployment.url) as booking_client:
        await deployment.change_scenario(booking_client.session_id, build_booking_scenario(name))
        await deployment.booking_tool.request_received[name].wait()
    return time.monotonic()


async def _wait_for_robot_service(deployment: Deployment) -> None:
    responded = asyncio.Event()

    async def probe_robot() -> None:
        with suppress(httpx2.HTTPError):
            if (await deployment.http.get(ROBOT_PATH)).is_success:
                responded.set()

    async with open_task_spawner() as spawn:
        while not responded.is_set():
            spawn(probe_robot())
            await asyncio.sleep(PROBE_INTERVAL_SECONDS)
