"""Replays the held-out speakers' turns offline, and plots the wait against cut-offs.

A turn is cut off if an inner pause outlasts both the endpointing delay and the time that a reply
takes to be ready. Nothing depends on this machine's speed.
"""

import argparse
import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuecard.messages.speech_events import ListeningContext
from cuecard.settings import Settings
from cuecard_audio.endpointing.delay_policy import compute_endpointing_delay
from cuecard_audio.service import load_whisper
from cuecard_audio.stt.protocol import STT, DecodingHints, Transcript
from loadtests.reports import Plot, create_output_directory, write_report
from testkit.datasets.pauses import Pause, find_pauses
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.datasets.turns import (
    SPONTANEOUS_SET,
    WIDEBAND_SET,
    RecordedTurn,
    load_turns,
    read_with_room_tone,
)
from testkit.datasets.word_error_rate import compute_word_error_rate
from training.end_of_turn.regression import MIN_SCORED_PAUSE_SECONDS, compute_auc

READY_SECONDS = (0.6, 1.0)
SCALES = (0.5, 0.75, 1, 1.25, 1.5, 2)
TIMER_SECONDS = (0.6, 0.8, 1.0, 1.3, 1.65, 2.0)


@dataclass(frozen=True)
class ReplayedPause:
    """A pause, its transcript, and the endpointing delay that Cuecard chose."""

    pause: Pause
    transcript: Transcript
    delay_seconds: float


type ReplayedTurn = list[ReplayedPause]


async def replay_turn(stt: STT, turn: RecordedTurn) -> ReplayedTurn:
    replayed: ReplayedTurn = []
    for pause in find_pauses(read_with_room_tone(turn), turn.padded_speech_end_seconds):
        hints = DecodingHints(draft_text=replayed[-1].transcript.text if replayed else "")
        transcript = await stt.transcribe(pause.samples, hints=hints)
        longest_seconds = max((earlier.pause.seconds for earlier in replayed), default=0)
        delay = compute_endpointing_delay(
            transcript, longest_seconds, ListeningContext(language="en")
        )
        replayed.append(ReplayedPause(pause, transcript, delay))
    return replayed


def score_policy(
    turns: list[ReplayedTurn], scale: float, min_wait_seconds: float
) -> dict[str, float]:
    """Score Cuecard's delays times `scale`. With a `scale` of 0, this is a plain timer."""

    def get_wait(replayed: ReplayedPause) -> float:
        return max(min_wait_seconds, scale * replayed.delay_seconds)

    waits = [get_wait(turn[-1]) for turn in turns]
    cut_offs = [
        any(inner.transcript.text and inner.pause.seconds > get_wait(inner) for inner in turn[:-1])
        for turn in turns
    ]
    return {
        "cut_off_percent": round(100 * float(np.mean(cut_offs)), 1),
        "median_seconds": round(float(np.median(waits)), 2),
        "mean_seconds": round(float(np.mean(waits)), 2),
    }


def score_policies(turns: list[ReplayedTurn], ready_seconds: float) -> dict[str, dict[str, float]]:
    return {f"scale {scale}": score_policy(turns, scale, ready_seconds) for scale in SCALES} | {
        f"timer {seconds}": score_policy(turns, 0, max(seconds, ready_seconds))
        for seconds in TIMER_SECONDS
    }


def measure_auc(turns: list[ReplayedTurn]) -> float:
    scored = [
        (
            item.transcript.turn_end_probability or item.transcript.sentence_end_probability,
            item.pause.is_end,
        )
        for turn in turns
        for item in turn
        if item.pause.seconds > MIN_SCORED_PAUSE_SECONDS
    ]
    scores, labels = map(np.array, zip(*scored, strict=True))
    return round(compute_auc(scores, labels), 3)


async def replay_sets(stt: STT, recordings: list[RecordedTurn]) -> tuple[dict[str, object], Plot]:
    results: dict[str, object] = {}
    curves: dict[str, dict[float, float]] = {"Cuecard": {}, "A plain timer": {}}
    for set_name in (SPONTANEOUS_SET, WIDEBAND_SET):
        members = [turn for turn in recordings if turn.set_name == set_name]
        replayed = [await replay_turn(stt, turn) for turn in members]
        turns = [turn for turn in replayed if turn]
        scores = {seconds: score_policies(turns, seconds) for seconds in READY_SECONDS}
        word_error_rate = compute_word_error_rate(
            [turn.transcript for turn in members],
            [turn[-1].transcript.text if turn else "" for turn in replayed],
        )
        results[set_name] = {
            "turns": len(members),
            "undetected": len(members) - len(turns),
            "auc": measure_auc(turns),
            "word_error_rate": round(word_error_rate, 4),
            "by_ready_seconds": scores,
        }
        for name, score in scores[READY_SECONDS[0]].items() if set_name == SPONTANEOUS_SET else ():
            curve = curves["Cuecard" if name.startswith("scale") else "A plain timer"]
            curve[score["mean_seconds"]] = score["cut_off_percent"]
    return results, Plot("end-of-turn", "Mean wait (s)", "Turns cut off (%)", curves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rule", action="store_true", help="Use the rule and not the model")
    parser.add_argument("--output-directory", type=Path)
    options = parser.parse_args()
    turns = load_turns(get_data_directory() or sys.exit(MISSING_DATA_MESSAGE))
    whisper = load_whisper(Settings())
    if options.rule:
        whisper.end_of_turn_model = None
    results, plot = asyncio.run(replay_sets(whisper, [turn for turn in turns if turn.is_held_out]))
    write_report(create_output_directory("end-of-turn", options.output_directory), results, [plot])


if __name__ == "__main__":
    main()
