"""Measures Cuecard's overhead, guard latency and failover time on the OpenAI backend.

Each service is a process on real NATS and Redis, and OpenAI is the fake server.
"""

import argparse
import asyncio
import json
import math
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import numpy as np

from cuecard.bus.nats import NatsBus
from cuecard.messages.speech_events import SpeechEnded
from testkit.clients.latency_client import open_latency_client
from testkit.datasets.speech import MISSING_DATA_MESSAGE, Clip, get_data_directory, load_clip
from testkit.fakes.openai.server import FakeOpenAIServer, serve_fake_openai
from testkit.harness.cluster import CUECARD_COMMAND, INSTANT_FAKES_COMMAND, Cluster, run_cluster

REPLY = "That sounds like a lot of fun, and I would love to hear more about it later."
# Seconds of audio that the fake generates per second. The real service's rate is not known.
REALTIME_FACTOR = 4
RULES_BY_SCENARIO = {
    "open": "",
    "forbidding": "never_say: [full refund, free of charge]",
    "secret": """stages: [{name: one, ask: Two and two, expect: number, answer: 4}]
lines: {off_topic: {improvise: Chat.}, unclear: {improvise: Chat.}}""",
}


@asynccontextmanager
async def run_openai_cluster(
    serve_command: Sequence[str], **settings: object
) -> AsyncIterator[tuple[FakeOpenAIServer, Cluster]]:
    with tempfile.TemporaryDirectory() as directory_name, ExitStack() as stack:
        directory = Path(directory_name)
        (scenarios_directory := directory / "scenarios").mkdir()
        for scenario, rules in RULES_BY_SCENARIO.items():
            text = f"name: {scenario}\ninstructions: Chat.\n{rules}"
            (scenarios_directory / f"{scenario}.yaml").write_text(text)
        async with serve_fake_openai() as openai:
            cluster_settings = openai.settings | {"scenarios_dir": scenarios_directory, **settings}
            cluster = run_cluster(directory, cluster_settings, serve_command=serve_command)
            yield openai, await asyncio.to_thread(stack.enter_context, cluster)
            await asyncio.to_thread(stack.close)


async def measure_added_latency(
    openai: FakeOpenAIServer, cluster: Cluster, clip: Clip, scenario: str, turn_count: int
) -> dict[str, list[float]]:
    """Measure from end-of-turn decision to first audio at the client, minus the fake's latency."""
    latencies: dict[str, list[float]] = {"whole_stack": [], "guards": [], "guards_aside": []}
    async with (
        NatsBus.open(cluster.nats_url) as bus,
        bus.subscribe(SpeechEnded.topic.format(session="*")) as decisions,
        open_latency_client(cluster.url, quiet_seconds=0.4, scenario=scenario) as client,
    ):
        await asyncio.sleep(1.5)  # Let any greeting finish.
        for _ in range(turn_count):
            turn = await client.speak_clip(clip)
            assert turn.first_audio_at
            decision = SpeechEnded.decode((await anext(decisions)).data)
            added_seconds = (
                turn.first_audio_at
                - decision.decided_at
                - openai.sessions[-1].response_latency_seconds
            )
            latencies["whole_stack"].append(added_seconds)
            latencies["guards"].append(turn.stages["guards"])
            latencies["guards_aside"].append(added_seconds - turn.stages["guards"])
    return latencies


async def measure_overhead(clip: Clip, turn_count: int) -> None:
    async with run_openai_cluster(INSTANT_FAKES_COMMAND, drafts=False) as (openai, cluster):
        openai.behavior.generate_reply = lambda _: ["Yes, that is right."]
        openai.behavior.realtime_factor = REALTIME_FACTOR
        for name, seconds in (
            await measure_added_latency(openai, cluster, clip, "open", turn_count)
        ).items():
            print_summary(name, seconds)


async def measure_guards(clip: Clip, turn_count: int) -> None:
    async with run_openai_cluster(INSTANT_FAKES_COMMAND, drafts=False) as (openai, cluster):
        openai.behavior.generate_reply = lambda _: [REPLY]
        openai.behavior.realtime_factor = REALTIME_FACTOR
        for scenario in ("forbidding", "secret"):
            latencies = await measure_added_latency(
                openai, cluster, clip, scenario, math.ceil(turn_count / 5)
            )
            print_summary(scenario, latencies["whole_stack"])


async def measure_failover(clip: Clip, turn_count: int) -> None:
    """Measure from a stalled request to first audio at the client, on the real local models."""
    seconds = []
    async with run_openai_cluster((*CUECARD_COMMAND, "serve"), failover=True, reply_tokens=12) as (
        openai,
        cluster,
    ):
        for _ in range(math.ceil(turn_count / 5)):
            async with open_latency_client(cluster.url) as client:
                await client.speak_clip(clip)
                openai.behavior.faults.append("stall")
                session = openai.sessions[-1]
                turn = await client.speak_clip(clip)
                assert turn.first_audio_at
                seconds.append(turn.first_audio_at - session.requested_at)
    print_summary("failover", seconds)


def print_summary(name: str, seconds: list[float]) -> None:
    median, p95, maximum = (np.percentile(seconds, [50, 95, 100]) * 1000).round(1).tolist()
    summary = {"turns": len(seconds), "median_ms": median, "p95_ms": p95, "max_ms": maximum}
    print(json.dumps({"trial": name, **summary}), flush=True)


def main() -> None:
    benchmarks = {
        "overhead": measure_overhead,
        "guards": measure_guards,
        "failover": measure_failover,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=50)
    parser.add_argument("--only", choices=benchmarks)
    options = parser.parse_args()
    clip = load_clip(
        (get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)) / "speech/an4/an442-mmxg-b.wav"
    )
    for name, benchmark in benchmarks.items():
        if options.only in (None, name):
            asyncio.run(benchmark(clip, options.turns))


if __name__ == "__main__":
    main()
