"""Interleaves the systems turn by turn, so that a drift in the machine's speed affects them all."""

import asyncio
import json
import math
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

import httpx2
import psutil

from loadtests.benchmarks.latency.report import TurnRow, build_row
from loadtests.benchmarks.latency.systems import System
from testkit.clients.latency_client import LatencyClient, TurnMeasurement, open_latency_client
from testkit.datasets.speech import Clip

TURNS_PER_CONVERSATION = 8
ROUNDS_PER_DECODE_PROBE = 4
DECODE_PROBE_TOKENS = 16
# From a reply's first audio to the end of the prefill that follows its playback.
MAX_REPLY_SECONDS = 8.5
IDLE_WINDOW_SECONDS = 0.25
MAX_IDLE_CORES = 0.45
MAX_IDLE_LLM_CORES = 0.06
IDLE_TIMEOUT_SECONDS = 60
PIPECAT_FALLBACK_LOG_LINE = b"End of Turn complete due to stop_secs"


def measure_cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    cpu_seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            cpu_seconds += sum(process.cpu_times()[:2])
    return cpu_seconds


async def measure_decode_rate(llm_settings: dict[str, Any]) -> float:
    """Return an LLM server's tokens per second, which shows whether the machine has drifted."""
    async with httpx2.AsyncClient(timeout=60) as http:
        response = await http.post(
            f"{llm_settings['llm_url']}/completions",
            headers={"Authorization": f"Bearer {llm_settings['llm_api_key']}"},
            json={"prompt": "Once", "max_tokens": DECODE_PROBE_TOKENS, "ignore_eos": True},
        )
    return round(float(response.raise_for_status().json()["timings"]["predicted_per_second"]), 1)


def count_fallbacks(system: System) -> int:
    """Count the turns that Pipecat's 3 s timeout ended, because its turn model was undecided."""
    log_path = system.log_directory / "pipecat.log"
    return log_path.read_bytes().count(PIPECAT_FALLBACK_LOG_LINE) if log_path.exists() else 0


@dataclass
class InterleavedRunner:
    """Speaks each clip to every system in rotating order, which is one round."""

    systems: list[System]
    scenario: str
    probe_settings: dict[str, Any]
    """These select a separate LLM server, so measuring the decode rate evicts no system's cache."""
    turns_path: Path
    _decode_rate: float = 0
    _clients: dict[str, LatencyClient] = field(default_factory=dict)
    _turns: list[tuple[TurnMeasurement, TurnRow]] = field(default_factory=list)

    async def run_rounds(self, clips: list[Clip]) -> None:
        async with self._open_conversations():
            for system in self.systems:  # Warm up each system with one unmeasured turn.
                await self._measure_turn(system, clips[-1])
        for conversation in batched(enumerate(clips), TURNS_PER_CONVERSATION, strict=False):
            async with self._open_conversations():
                for round_index, clip in conversation:
                    await self._run_round(round_index, clip)
                    self._write_turns()
            self._write_turns()  # The last replies have now been played.

    @asynccontextmanager
    async def _open_conversations(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for system in self.systems:
                self._clients[system.name] = await stack.enter_async_context(
                    open_latency_client(system.url, scenario=self.scenario, is_muted=True)
                )
            yield
            for client in self._clients.values():
                await client.wait_for_silence()

    async def _run_round(self, round_index: int, clip: Clip) -> None:
        if round_index % ROUNDS_PER_DECODE_PROBE == 0:
            await self._wait_until_idle()
            self._decode_rate = await measure_decode_rate(self.probe_settings)
            print(f"Decode rate: {self._decode_rate} tokens a second", file=sys.stderr)
        first_index = round_index % len(self.systems)
        for system in self.systems[first_index:] + self.systems[:first_index]:
            turn, details = await self._measure_turn(system, clip)
            details |= {"round": round_index, "decode_tokens_per_second": self._decode_rate}
            self._turns.append((turn, details))
            outcome = "cut off" if turn.is_cut_off else build_row(turn)["seconds"]
            print(round_index, system.name, clip.path.name, outcome, file=sys.stderr)

    async def _measure_turn(self, system: System, clip: Clip) -> tuple[TurnMeasurement, TurnRow]:
        """Speak `clip` once all systems are idle, and return when the reply has begun."""
        client = self._clients[system.name]
        other_processes = [
            process for other in self.systems if other is not system for process in other.processes
        ]
        await client.wait_for_silence()
        # A peer computes little until the voice ends, so its clip can overlap Cuecard's playback.
        await self._wait_until_idle(
            MAX_REPLY_SECONDS - clip.voice_end_seconds if system.is_peer else math.inf
        )
        fallback_count = count_fallbacks(system)
        turn, client.is_muted = client.start_clip(clip), False
        await asyncio.sleep(clip.voice_end_seconds)
        initial_cpu_seconds = measure_cpu_seconds(other_processes)
        await client.wait_for_reply(turn)
        client.is_muted = True
        return turn, {
            "system": system.name,
            "fell_back": count_fallbacks(system) > fallback_count,
            "other_cpu_seconds": round(
                measure_cpu_seconds(other_processes) - initial_cpu_seconds, 2
            ),
        }

    async def _wait_until_idle(self, max_playback_seconds: float = math.inf) -> None:
        """Wait until no system is computing. Processes outside the systems do not count.

        Cuecard prefills its next prompt when a reply has been played, so that is awaited first.
        """
        for client in self._clients.values():
            await client.wait_for_response_end(max_playback_seconds)
        limits = [
            ([p for system in self.systems for p in system.processes], MAX_IDLE_CORES),
            *((list(system.llm_processes), MAX_IDLE_LLM_CORES) for system in self.systems),
        ]
        for _ in range(round(IDLE_TIMEOUT_SECONDS / IDLE_WINDOW_SECONDS)):
            max_totals = [
                (processes, measure_cpu_seconds(processes) + max_cores * IDLE_WINDOW_SECONDS)
                for processes, max_cores in limits
            ]
            await asyncio.sleep(IDLE_WINDOW_SECONDS)
            if all(measure_cpu_seconds(processes) < total for processes, total in max_totals):
                return
        print(f"A system is still computing after {IDLE_TIMEOUT_SECONDS} s", file=sys.stderr)

    def _write_turns(self) -> None:
        rows = [details | build_row(turn) for turn, details in self._turns]
        temporary_path = self.turns_path.with_suffix(".tmp")
        temporary_path.write_text(json.dumps(rows, indent=1))
        temporary_path.replace(self.turns_path)
