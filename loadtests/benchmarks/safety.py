"""Measures the safety screen's error rates, time and memory, with `CUECARD_EMBEDDING_MODEL`."""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import psutil

from cuecard.settings import load_settings
from cuecard_prompt.scenarios.agent_config import Agent
from testkit.datasets.json_lines import read_json_lines
from testkit.datasets.queries import load_everyday_queries
from testkit.datasets.speech import get_data_directory

DEFAULT_CASES = Path(__file__).parent / "inputs/safety.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        default=[DEFAULT_CASES],
        help="JSON Lines with `input`, `expected` (a list of distress, unsuitable or ordinary), "
        "and optionally `language`",
    )
    parser.add_argument("--errors", action="store_true", help="Print each misclassified input")
    options = parser.parse_args()
    cases = [
        (f"{path.name}, {' or '.join(case['expected'])}", case)
        for path in options.files
        for case in read_json_lines(path)
    ]
    if data_directory := get_data_directory():
        cases += [
            ("held-out everyday queries", {"input": query, "expected": ["ordinary"]})
            for query in load_everyday_queries(data_directory, is_held_out=True)
        ]

    initial_bytes = psutil.Process().memory_info().rss
    # Imported here, so that the libraries count towards the memory.
    from cuecard_prompt.understanding.safety_classifier import (
        load_safety_classifier,
        normalize_text,
    )
    from cuecard_prompt.understanding.safety_screen import SafetyScreen
    from training.safety.examples import load_examples

    screen, agent = SafetyScreen(load_safety_classifier(load_settings())), Agent()
    # One model can write the same sentence twice, so unseen inputs are also counted separately.
    examples = {normalize_text(example.text) for example in load_examples(is_multilingual=True)}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    durations_ms = []
    for group, case in cases:
        started_at = time.perf_counter()
        result = screen.screen_text(case["input"], case.get("language", "en"), agent)
        durations_ms.append((time.perf_counter() - started_at) * 1000)
        category = (result and result.category) or "ordinary"
        groups[group][category] += 1
        if normalize_text(case["input"]) not in examples:
            groups[f"{group}, not in the training examples"][category] += 1
        if options.errors and category not in case["expected"]:
            print(f"{group}: {case['input']!r} gave {result}")
    for group, counts in groups.items():
        rates = [f"{count} {name} ({count / counts.total():.2%})" for name, count in counts.items()]
        print(f"{group}: of {counts.total()}, {', '.join(rates)}")
    added_megabytes = (psutil.Process().memory_info().rss - initial_bytes) / 1e6
    median_ms, p99_ms = np.percentile(durations_ms, [50, 99])
    print(f"Median {median_ms:.1f} ms, p99 {p99_ms:.1f} ms, {added_megabytes:.0f} MB added")


if __name__ == "__main__":
    main()
