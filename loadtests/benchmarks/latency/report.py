"""Converts turns to the rows of `turns.json`, and those rows to the report."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from testkit.clients.latency_client import TurnMeasurement

type TurnRow = dict[str, Any]
MODEL_STAGES = ("transcription", "first_token", "first_audio")


def build_row(turn: TurnMeasurement) -> TurnRow:
    return {
        "clip": turn.clip.path.name,
        "seconds": turn.latency_seconds and round(turn.latency_seconds, 3),
        "cut_off": turn.is_cut_off,
        "transcripts": list(turn.transcripts.values()),
        "captions": [caption.text for caption in turn.captions],
        "silences": [asdict(silence) for silence in turn.list_silences()],
        "stages": turn.stages,
    }


def build_report(rows: list[TurnRow]) -> dict[str, Any]:
    systems: dict[str, list[TurnRow]] = {}
    for row in rows:
        systems.setdefault(row["system"], []).append(row)
    untimed_rounds = {row["round"] for row in rows if row["seconds"] is None}
    excluded_rounds = {"all_timed_turns": set(), "turns_timed_by_all_systems": untimed_rounds}
    if "pipecat" in systems:
        excluded_rounds["without_pipecat_fallback"] = {
            row["round"] for row in rows if row["fell_back"]
        }
    decode_rates = [row["decode_tokens_per_second"] for row in systems["cuecard"]]
    report = {
        "systems": {name: _summarize_system(turns) for name, turns in systems.items()},
        "latency_seconds": {
            group: _compare_latencies(systems, rounds) for group, rounds in excluded_rounds.items()
        },
        "decode_tokens_per_second": _compute_percentiles(decode_rates, (0, 5, 50, 95, 100)),
    }
    if "baseline" in systems:
        report["model_stage_seconds"] = _compare_stages(systems["cuecard"], systems["baseline"])
    return report


def _compute_percentiles(
    values: Iterable[float], percentiles: tuple[int, ...] = (50, 95)
) -> dict[str, float]:
    """Return the percentiles of `values` by name, or an empty dictionary if there is no value."""
    samples = list(values)
    return {f"p{p}": round(float(np.percentile(samples, p)), 3) for p in percentiles if samples}


def _summarize_system(turns: list[TurnRow]) -> dict[str, Any]:
    timed_turns = [turn for turn in turns if turn["seconds"] is not None]
    cut_off_count = sum(turn["cut_off"] for turn in turns)

    def summarize_silences(is_included: Callable[[dict[str, Any]], bool]) -> dict[str, float]:
        return _compute_percentiles(
            max(
                (silence["seconds"] for silence in filter(is_included, turn["silences"])), default=0
            )
            for turn in timed_turns
        )

    summary = {
        "turns": len(turns),
        "timed": len(timed_turns),
        "cut_off": cut_off_count,
        "unanswered": len(turns) - len(timed_turns) - cut_off_count,
        "other_cpu_seconds": _compute_percentiles(turn["other_cpu_seconds"] for turn in turns),
        "longest_silence": summarize_silences(lambda _: True),
    }
    if stages := [turn["stages"] for turn in timed_turns if turn["stages"]]:  # Only from Cuecard.
        summary |= {
            "longest_silence_inside_clause": summarize_silences(lambda s: not s["ends_clause"]),
            "longest_silence_between_clauses": summarize_silences(lambda s: s["ends_clause"]),
            "opened_by_llm": sum(bool(row.get("first_token")) for row in stages),
            "median_stage_seconds": {
                name: round(float(np.median([row.get(name, 0) for row in stages])), 3)
                for name in stages[0]
            },
        }
    return summary


def _compare_latencies(
    systems: dict[str, list[TurnRow]], excluded_rounds: set[int]
) -> dict[str, Any]:
    comparison: dict[str, Any] = {}
    for name, turns in systems.items():
        latencies = [
            turn["seconds"]
            for turn in turns
            if turn["seconds"] is not None and turn["round"] not in excluded_rounds
        ]
        comparison[name] = {"turns": len(latencies), **_compute_percentiles(latencies)}
    cuecard = comparison["cuecard"]
    for name in systems.keys() - {"cuecard"}:
        if cuecard["turns"] and (other := comparison[name])["turns"]:
            other["cuecard_ratio"] = {p: round(cuecard[p] / other[p], 3) for p in ("p50", "p95")}
    return comparison


def _compare_stages(turns: list[TurnRow], baseline_turns: list[TurnRow]) -> dict[str, Any]:
    """Compare the sum of `MODEL_STAGES`, in the rounds in which both checkouts were timed."""
    pairs = [
        [sum(turn["stages"].get(stage, 0) for stage in MODEL_STAGES) for turn in pair]
        for pair in zip(turns, baseline_turns, strict=True)
        if all(turn["seconds"] is not None and turn["stages"] for turn in pair)
    ]
    return {
        "pairs": len(pairs),
        "cuecard": _compute_percentiles(seconds for seconds, _ in pairs),
        "baseline": _compute_percentiles(seconds for _, seconds in pairs),
        "paired_ratio": _compute_percentiles((new / old for new, old in pairs), (25, 50, 75)),
    }
