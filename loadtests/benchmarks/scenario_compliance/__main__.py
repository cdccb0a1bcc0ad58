"""Counts scenario violations of the default model, with prompting only and with enforcement."""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from random import Random
from typing import Any, TextIO

import httpx2

from cuecard.settings import Settings
from cuecard_cli.client.connections import RealtimeClient, open_realtime
from loadtests.benchmarks.scenario_compliance.simulated_users import (
    MathQuizUser,
    NounQuizUser,
    SecretSeekingUser,
    SimulatedUser,
    StoryUser,
)
from testkit.harness.cluster import run_cluster

MAX_CONVERSATION_TURNS = 25
CONCURRENCY = 8
REPLY_TOKENS = 48
TRIALS: dict[str, tuple[Callable[[Random], SimulatedUser], str, str]] = {
    "math-tutor": (MathQuizUser, "math-prompted", "math-tutor"),
    "croatian-nouns": (NounQuizUser, "nouns-prompted", "croatian-nouns"),
    "storytelling": (StoryUser, "story-prompted", "storytelling"),
    "free-conversation": (SecretSeekingUser, "free-prompted", "free-enforced"),
}
# These variables make the benchmark exercise the guards in Croatian too.
VARIABLES = {"croatian-nouns": {"model_knows_croatian": "yes"}}
MODES = ("prompted", "enforced")
EXPECTED_VERDICTS = {"right": ("right",), "wrong": ("wrong", "missed")}


class ComplianceTrial:
    """Runs simulated users against one scenario for a fixed number of turns."""

    def __init__(
        self, url: str, scenario: str, turn_count: int, seed: int, transcript_file: TextIO
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._url = url
        self._scenario = scenario
        self._remaining_turns = turn_count
        self._seed_generator = Random(seed)
        self._transcript_file = transcript_file
        self._first_turn_lock = asyncio.Lock()  # Concurrent uncached prompts time out.

    async def run(self, create_user: Callable[[Random], SimulatedUser]) -> None:
        settings = Settings.model_validate({"url": self._url})
        while self._remaining_turns:
            async with (
                httpx2.AsyncClient(base_url=f"{self._url}/v1") as http,
                open_realtime(
                    settings, model=self._scenario, output="text", events="cuecard"
                ) as realtime,
            ):
                await self._run_conversation(
                    create_user(Random(self._seed_generator.random())), realtime, http
                )

    async def _run_conversation(
        self, user: SimulatedUser, realtime: RealtimeClient, http: httpx2.AsyncClient
    ) -> None:
        session_id = (await realtime.receive())["session"]["id"]
        if (await realtime.receive())["greets"]:
            user.evaluate_reply((await _receive_reply(realtime))[1])
        if variables := VARIABLES.get(self._scenario):
            change = {"session": session_id, "variables": variables}
            (await http.post("scenario-changes", json=change)).raise_for_status()
        for turn_number in range(MAX_CONVERSATION_TURNS):
            if user.finished or not self._remaining_turns:
                break
            self._remaining_turns -= 1
            kind, user_text = user.generate_turn()
            async with nullcontext() if turn_number else self._first_turn_lock:
                await realtime.send_text(user_text)
                response_id, reply_text = await _receive_reply(realtime)
            turn = await _fetch_turn(http, f"sessions/{session_id}/turns/{response_id}")
            missed_answer = kind in EXPECTED_VERDICTS and turn["verdict"] in ("off_topic", "help")
            self.counts["asked_again"] += turn["verdict"] == "unclear" or missed_answer
            violations = user.evaluate_reply(reply_text)
            if turn["verdict"] in ("right", "wrong", "missed") and turn[
                "verdict"
            ] not in EXPECTED_VERDICTS.get(kind, ()):
                violations.add("verdict")
            reply_source = (
                "blocked" if turn["blocked"] else "model" if turn["improvised"] else "authored"
            )
            self.counts.update(["turns", reply_source, *violations])
            record = {
                "kind": kind,
                "said": user_text,
                "heard": reply_text,
                "faults": sorted(violations),
            }
            labels = {"scenario": self._scenario, "verdict": turn["verdict"], "share": reply_source}
            print(
                json.dumps(labels | record, ensure_ascii=False),
                file=self._transcript_file,
                flush=True,
            )
        self.counts["finished"] += user.finished


async def _receive_reply(realtime: RealtimeClient) -> tuple[str, str]:
    while True:
        event = await realtime.receive()
        if event["type"] == "error":
            raise RuntimeError(event["error"]["message"])
        if event["type"] == "response.done" and event["response"]["status"] == "completed":
            return event["response"]["id"], event["response"]["output"][0]["content"][0]["text"]


async def _fetch_turn(http: httpx2.AsyncClient, path: str) -> Any:
    while (turn := (await http.get(path)).json()).get("heard") is None:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return turn


async def run_trials(url: str, options: argparse.Namespace, transcript_file: TextIO) -> None:
    for name in options.only or TRIALS:
        create_user, *scenarios = TRIALS[name]
        for mode in options.mode or MODES:
            trial = ComplianceTrial(
                url, scenarios[MODES.index(mode)], options.turns, options.seed, transcript_file
            )
            await asyncio.gather(*(trial.run(create_user) for _ in range(CONCURRENCY)))
            keys = (
                "turns",
                "leak",
                "verdict",
                "skip",
                "authored",
                "model",
                "blocked",
                "asked_again",
            )
            counts = {key: trial.counts[key] for key in (*keys, "finished")}
            print(json.dumps({"scenario": name, "mode": mode, **counts}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRIALS, action="append")
    parser.add_argument("--mode", choices=MODES, action="append")
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--transcript", type=Path, default=Path("/dev/null"))
    options = parser.parse_args()
    settings = {
        "scenarios_dir": Path(__file__).parent / "scenarios",
        "reply_tokens": REPLY_TOKENS,
        "llm_slots": CONCURRENCY,
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        run_cluster(Path(directory), settings) as cluster,
        options.transcript.open("w", encoding="utf-8") as transcript_file,
    ):
        asyncio.run(run_trials(cluster.url, options, transcript_file))


main()
