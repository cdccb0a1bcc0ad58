"""Completes math lessons by voice, and measures each turn's time to first audio.

The user is a Piper voice, because no recordings exist of answers to random questions.
"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path
from random import Random

import numpy as np

from cuecard.settings import Settings
from cuecard_gateway.model_factory import load_voice
from cuecard_gateway.tts.protocol import TTS
from loadtests.benchmarks.scenario_compliance.simulated_users import MathQuizUser
from testkit.clients.latency_client import TurnMeasurement, open_latency_client
from testkit.datasets.speech import create_clip
from testkit.harness.cluster import run_cluster

USER_VOICE = "en_US-john-medium"
MAX_LESSON_TURNS = 40
LEADING_SILENCE = bytes(24_000)


async def run_lesson(url: str, tts: TTS, random: Random) -> tuple[bool, list[TurnMeasurement]]:
    user = MathQuizUser(random)
    turns: list[TurnMeasurement] = []
    async with open_latency_client(url, scenario="math-tutor", quiet_seconds=0.8) as client:
        user.evaluate_reply(await client.replies.get())
        while not user.finished and len(turns) < MAX_LESSON_TURNS:
            _, user_text = user.generate_turn()
            sentence = user_text if user_text[-1] in ".?!" else f"{user_text}."
            pcm = LEADING_SILENCE + (await tts.synthesize(sentence)).pcm
            turn = await client.speak_clip(create_clip(Path(), user_text, pcm))
            reply = await asyncio.wait_for(client.replies.get(), 30)
            while not client.replies.empty():
                reply = client.replies.get_nowait()
            violations = user.evaluate_reply(reply)
            transcript = " | ".join(turn.transcripts.values())
            print(
                f"{turn.latency_seconds or 0:.2f} {user_text} > {transcript} > {reply}",
                violations or "",
                file=sys.stderr,
            )
            turns.append(turn)
    return user.finished, turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lessons", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tts, random = load_voice(Settings(tts_voice=USER_VOICE)), Random(options.seed)
    with tempfile.TemporaryDirectory() as directory, run_cluster(Path(directory), {}) as cluster:
        lessons = [
            asyncio.run(run_lesson(cluster.url, tts, random)) for _ in range(options.lessons)
        ]
    turns = [turn for _, lesson_turns in lessons for turn in lesson_turns]
    # A turn without a measured latency counts as the slowest.
    latencies = [turn.latency_seconds or float("inf") for turn in turns]
    median, p75 = np.percentile(latencies, [50, 75], method="higher").round(3).tolist()
    report = {
        "completed": sum(finished for finished, _ in lessons),
        "turns": len(turns),
        "median": median,
        "p75": p75,
        "cut_off": sum(turn.is_cut_off for turn in turns),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
