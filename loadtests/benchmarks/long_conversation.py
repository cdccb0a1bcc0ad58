"""Measures whether latency grows between the fifth and the hundredth turn of a conversation."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from testkit.clients.latency_client import open_latency_client
from testkit.datasets.speech import MISSING_DATA_MESSAGE, Clip, get_data_directory, load_clips
from testkit.harness.cluster import run_cluster

REPLY_TOKENS = 12
# Short, clearly complete questions, so that no endpointing delay hides the model's latency.
QUESTION_CLIP_IDS = ("029370239", "004570256", "012930139", "015010151", "030270075")


async def run_conversation(url: str, clips: list[Clip], turn_count: int) -> list[float]:
    latencies = []
    async with open_latency_client(url, quiet_seconds=0.8) as client:
        for index in range(turn_count):
            turn = await client.speak_clip(clips[index % len(clips)])
            latencies.append(turn.latency_seconds or float("inf"))
            print(index + 1, f"{latencies[-1]:.2f}", turn.stages, file=sys.stderr)
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=105)
    turn_count = parser.parse_args().turns
    clips = [
        clip
        for clip in load_clips(get_data_directory() or sys.exit(MISSING_DATA_MESSAGE))
        if clip.path.stem in QUESTION_CLIP_IDS
    ]
    settings = {"reply_tokens": REPLY_TOKENS}
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), settings) as cluster,
    ):
        latencies = asyncio.run(run_conversation(cluster.url, clips, turn_count))
    # Compare each turn with the same recording's latency in the first ten turns.
    baselines = [
        median(latencies[clip_index : 10 : len(clips)]) for clip_index in range(len(clips))
    ]
    growth_ratios = [
        latency / baselines[index % len(clips)] for index, latency in enumerate(latencies)
    ]
    report = {
        "first_ten": median(latencies[:10]),
        "last_ten": median(latencies[-10:]),
        "growth_of_last_ten": median(growth_ratios[-10:]),
        "growth_of_all": median(growth_ratios[10:]),
        "worst_growth": max(growth_ratios[10:]),
        "turns_over_15_percent": sum(ratio > 1.15 for ratio in growth_ratios[10:]),
    }
    print(json.dumps({name: round(value, 3) for name, value in report.items()}))


if __name__ == "__main__":
    main()
