"""Gives the bundled robot spoken tasks on the default models, and measures its stop latency.

The user is a Piper voice. Each service is a process on real NATS and Redis.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np

from cuecard.bus import Bus
from cuecard.bus.nats import NatsBus
from cuecard.bus.rpc import send_request
from cuecard.concurrency.tasks import run_in_background
from cuecard.ids import generate_id
from cuecard.messages import robot as messages
from cuecard.settings import Settings
from cuecard_gateway.model_factory import load_voice
from cuecard_gateway.tts.protocol import TTS
from loadtests.benchmarks.spoken_lesson import LEADING_SILENCE, USER_VOICE
from testkit.clients.latency_client import open_latency_client
from testkit.datasets.speech import Clip, create_clip
from testkit.harness.cluster import SERVICE_NAMES, run_cluster

ROBOT_NAME = "home"
TASK_REQUESTS = ("I spilled my drink, can you help?", "Clean the kitchen, but stay off the rug.")
STOP_COMMANDS = ("Stop!", "Stop right there, that is not what I wanted you to do at all.")
CLEANING_PLAN = json.dumps([{"skill": "clean", "args": {"region": "living room"}}])


async def synthesize_clip(tts: TTS, text: str) -> Clip:
    return create_clip(Path(), text, LEADING_SILENCE + (await tts.synthesize(text)).pcm)


async def wait_for_task_state(bus: Bus, *, running: bool) -> messages.RobotStatus:
    async with asyncio.timeout(180):
        while True:
            status = await send_request(bus, messages.DescribeRobot(robot=ROBOT_NAME))
            if bool(status.task and status.task.state == "running") == running:
                return status
            await asyncio.sleep(0.01 if running else 0.03)


async def request_task_by_voice(url: str, bus: Bus, tts: TTS, text: str) -> dict[str, object]:
    async with open_latency_client(url, scenario="robot-helper") as client:
        await client.replies.get()
        await asyncio.sleep(8)  # Simulate the user's thinking time.
        turn = await client.speak_clip(await synthesize_clip(tts, text))
        await wait_for_task_state(bus, running=True)
        start_seconds = time.time() - turn.voice_ended_at
        task = (await wait_for_task_state(bus, running=False)).task
        await asyncio.sleep(6)
        replies = [client.replies.get_nowait() for _ in range(client.replies.qsize())]
    assert task
    transcripts = [*turn.transcripts.values()]
    return {
        "heard": transcripts,
        "said": replies,
        "state": task.state,
        "start_seconds": round(start_seconds, 1),
    }


async def run_cleaning_task(bus: Bus) -> None:
    """Start a cleaning task and send its heartbeats until canceled."""
    task, task_spec = generate_id("task"), messages.TaskSpec(plan=CLEANING_PLAN)
    await send_request(bus, messages.ResetRobot(robot=ROBOT_NAME))
    await send_request(
        bus,
        messages.PlanTask(robot=ROBOT_NAME, task=task, order=task_spec, expires_at=time.time() + 9),
    )
    await send_request(bus, messages.StartTask(robot=ROBOT_NAME, task=task))
    while True:
        await send_request(bus, messages.TaskHeartbeat(robot=ROBOT_NAME, task=task))
        await asyncio.sleep(0.2)


async def measure_stop_by_message(bus: Bus, delay_seconds: float) -> float:
    """Return the seconds until the response, which follows standstill and storing the latch."""
    async with run_in_background(run_cleaning_task(bus)):
        await wait_for_task_state(bus, running=True)
        await asyncio.sleep(delay_seconds)
        started_at = time.perf_counter()
        status = await send_request(bus, messages.StopRobot(robot=ROBOT_NAME))
        seconds = time.perf_counter() - started_at
        await asyncio.sleep(0.15)
        assert (
            await send_request(bus, messages.DescribeRobot(robot=ROBOT_NAME))
        ).place == status.place
    return seconds


async def measure_stop_by_voice(url: str, bus: Bus, clip: Clip) -> float:
    """Return the seconds from the start of speech until the robot has stopped."""
    async with open_latency_client(url) as client, run_in_background(run_cleaning_task(bus)):
        await wait_for_task_state(bus, running=True)
        await asyncio.sleep(2)
        async with run_in_background(client.speak_clip(clip)):
            started_at = time.time() + clip.voice_start_seconds
            assert (await wait_for_task_state(bus, running=False)).stopped
            return time.time() - started_at


def summarize_latencies(seconds: list[float]) -> dict[str, float]:
    median, maximum = (np.percentile(seconds, [50, 100]) * 1000).round(1).tolist()
    return {"stops": len(seconds), "median_ms": median, "max_ms": maximum}


async def run_benchmarks(url: str, nats_url: str, stop_count: int) -> None:
    tts, random = load_voice(Settings(tts_voice=USER_VOICE)), Random(0)
    async with NatsBus.open(nats_url) as bus:
        for text in TASK_REQUESTS:
            print(json.dumps(await request_task_by_voice(url, bus, tts, text)), flush=True)
        seconds = [
            await measure_stop_by_message(bus, random.uniform(0, 1.5)) for _ in range(stop_count)
        ]
        print(json.dumps({"by": "message", **summarize_latencies(seconds)}), flush=True)
        for text in STOP_COMMANDS:
            seconds = [
                await measure_stop_by_voice(url, bus, await synthesize_clip(tts, text))
                for _ in range(4)
            ]
            print(json.dumps({"by": text, **summarize_latencies(seconds)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stops", type=int, default=50)
    stop_count = parser.parse_args().stops
    services = [name for name in SERVICE_NAMES if name != "vision"]
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), {}, services) as cluster,
    ):
        asyncio.run(run_benchmarks(cluster.url, cluster.nats_url, stop_count))


if __name__ == "__main__":
    main()
