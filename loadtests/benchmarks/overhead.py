"""Measures Cuecard's own latency, from the end-of-turn decision to first audio at the client.

The models have zero latency, drafts are off, and each service is a process on real NATS and Redis.
"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from cuecard.bus.nats import NatsBus
from cuecard.messages.speech_events import SpeechEnded
from testkit.clients.latency_client import open_latency_client
from testkit.datasets.speech import MISSING_DATA_MESSAGE, Clip, get_data_directory, load_clip
from testkit.harness.cluster import INSTANT_FAKES_COMMAND, Cluster, run_cluster


async def measure_overhead(cluster: Cluster, clip: Clip, turn_count: int) -> list[float]:
    latencies = []
    async with (
        NatsBus.open(cluster.nats_url) as bus,
        bus.subscribe(SpeechEnded.topic.format(session="*")) as decisions,
        open_latency_client(cluster.url, quiet_seconds=0.4) as client,
    ):
        for _ in range(turn_count):
            turn = await client.speak_clip(clip)
            assert turn.first_audio_at
            decision = SpeechEnded.decode((await anext(decisions)).data)
            latencies.append(turn.first_audio_at - decision.decided_at)
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=50)
    turn_count = parser.parse_args().turns
    clip = load_clip(
        (get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)) / "speech/an4/an442-mmxg-b.wav"
    )
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(
            Path(directory), {"drafts": False}, serve_command=INSTANT_FAKES_COMMAND
        ) as cluster,
    ):
        latencies = asyncio.run(measure_overhead(cluster, clip, turn_count))
    median, p95 = (np.percentile(latencies, [50, 95]) * 1000).round(1).tolist()
    print(json.dumps({"turns": turn_count, "median_ms": median, "p95_ms": p95}))


if __name__ == "__main__":
    main()
