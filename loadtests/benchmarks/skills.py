"""Measures how often the built-in skills recognise a request, and how often they misfire."""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from cuecard.errors import InvalidArgumentError
from cuecard_prompt.skills.parser import parse_request
from cuecard_prompt.skills.requests import CalculationRequest, ClockRequest, DeclinedRequest
from cuecard_tools.providers.calculator import evaluate_arithmetic
from testkit.datasets.json_lines import read_json_lines
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory

INPUT_PATH = Path(__file__).parent / "inputs/skills.jsonl"
EXPECTED_LABELS = {
    "time": "time",
    "date": "date",
    "calculator": "calculate",
    "alarm": "reminder",
    "timer": "reminder",
    "make_call": "message",
    "text": "message",
    "weather": "weather",
    "uber": "purchase",
    "restaurant_reservation": "purchase",
}
"""The CLINC150 intents that a skill should handle. Any other must reach the LLM."""


def label_utterance(text: str, *, evaluates: bool = True) -> str:
    """Return what the skills make of `text`, in the form of the `expected` key of the inputs."""
    match parse_request(text):
        case ClockRequest(field, _, time_zone):
            if evaluates and time_zone:
                return f"{field} in {time_zone}"
            return "time" if field == "time" else "date"
        case CalculationRequest(expression):
            try:
                return evaluate_arithmetic(expression) if evaluates else "calculate"
            except InvalidArgumentError:
                return "error"
        case DeclinedRequest("decline", line_name):
            return line_name
        case DeclinedRequest(skill):
            return "time" if skill == "clock" else "error" if evaluates else "calculate"
    return "none"


def report_outcomes(title: str, rows: list[tuple[str, str, str]], *, is_verbose: bool) -> None:
    """Print the counts for `rows` of text, expected label and actual label."""
    counts: Counter[str] = Counter()
    for text, expected, actual in rows:
        outcome = "right" if actual == expected else "missed" if actual == "none" else "wrong"
        counts[f"{'other' if expected == 'none' else 'request'} {outcome}"] += 1
        if outcome == "wrong" or (is_verbose and outcome == "missed"):
            print(f"  {text!r}: expected {expected}, got {actual}")
    print(f"{title}: {dict(sorted(counts.items()))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the tuning inputs")
    is_tuning = parser.parse_args().tuning
    rows = [
        (case["input"], case["expected"], label_utterance(case["input"]))
        for case in read_json_lines(INPUT_PATH)
        if (case["split"] == "tuning") == is_tuning
    ]
    report_outcomes("Model-labelled", rows, is_verbose=True)
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    rows_by_label: dict[str, list[tuple[str, str, str]]] = {}
    durations = []
    for intent in read_json_lines(data_directory / "text/intents.jsonl"):
        expected = EXPECTED_LABELS.get(intent["intent"], "none")
        for query in intent["queries"][int(not is_tuning) :: 2]:
            started_at = time.perf_counter()
            actual = label_utterance(query, evaluates=False)
            durations.append(time.perf_counter() - started_at)
            rows_by_label.setdefault(expected, []).append((query, expected, actual))
    for label, rows in sorted(rows_by_label.items()):
        report_outcomes(f"CLINC150, {label}", rows, is_verbose=is_tuning)
    median, p99 = np.percentile(durations, [50, 99]) * 1000
    print(f"Parsing: median {median:.2f} ms, p99 {p99:.2f} ms")


if __name__ == "__main__":
    main()
