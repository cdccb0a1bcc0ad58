"""Measures how often the text that the TTS receives is a correct spoken form, and how fast."""

import argparse
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cuecard_gateway.text.verbalizer import verbalize_line
from testkit.datasets.json_lines import read_json_lines

DEFAULT_CASES = Path(__file__).parent / "inputs/spoken-forms.jsonl"
# Signs such as "%", "&" and "/" are not punctuation here: they must be spelled out.
_PUNCTUATION = re.compile(r"[-\u2013\u2014.,;:!?…()\"“”]")
_APOSTROPHE = re.compile(r"['\u2018\u2019]")


def is_expected_form(spoken_text: str, expected_forms: Iterable[str]) -> bool:
    """Compare the words, ignoring only letter case, punctuation and hyphens."""
    return _split_words(spoken_text) in map(_split_words, expected_forms)


def _split_words(text: str) -> list[str]:
    return _PUNCTUATION.sub(" ", _APOSTROPHE.sub("", text)).casefold().split()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=DEFAULT_CASES,
        help="JSON Lines with `kind`, `input`, `expected` (a list), and optionally `language`",
    )
    parser.add_argument("--errors", action="store_true", help="Print each wrong spoken form")
    options = parser.parse_args()
    results: dict[str, list[bool]] = defaultdict(list)
    durations_ms = []
    for case in read_json_lines(options.file):
        started_at = time.thread_time()
        spoken_text = verbalize_line(case["input"], case.get("language", "en"), {})
        durations_ms.append((time.thread_time() - started_at) * 1000)
        is_right = is_expected_form(spoken_text, case["expected"])
        results[case["kind"]].append(is_right)
        if options.errors and not is_right:
            print(f"{case['input']!r} gave {spoken_text!r}, expected one of {case['expected']}")
    overall = [is_right for outcomes in results.values() for is_right in outcomes]
    for kind, outcomes in (*sorted(results.items()), ("all", overall)):
        print(f"{kind}: {sum(outcomes)} of {len(outcomes)} ({statistics.mean(outcomes):.1%})")
    print(
        f"CPU time: median {statistics.median(durations_ms):.2f} ms, max {max(durations_ms):.2f} ms"
    )


if __name__ == "__main__":
    main()
