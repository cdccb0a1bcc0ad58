"""Measures how often an answer is accepted wrongly, and how often a clear one is asked again."""

import argparse
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings, load_settings
from cuecard_cli.commands.scenario.script_runner import (
    ScenarioTest,
    ScenarioTestRunner,
    ScriptedTurn,
)
from cuecard_prompt.engine.templates.values import to_comparable
from cuecard_prompt.scenarios.agent_config import Agent
from testkit.datasets.json_lines import read_json_lines

DEFAULT_CASES = Path(__file__).parent / "inputs/answers.jsonl"
ASK_AGAIN = "ask again"
SAVED_PREFIX = "saved "
# The scenario speaks its own result, so that only the runner's transcript is needed.
_RESULT_LINES = {
    "right": "Result: right;",
    "wrong": "Result: wrong;",
    "missed": "Result: wrong;",
    "answered": "Result: saved {{ given }};",
}
_RESULT = re.compile(r"^agent: Result: (.*?);", re.MULTILINE)


def run_case(case: Mapping[str, Any], settings: Settings) -> str:
    """Reply to the stage of `case`, and return "right", "wrong", "saved VALUE" or "ask again"."""
    stage = {**case["stage"], "name": "question"}
    if "answer" in stage and "choices" not in stage:
        stage.setdefault("expect", "word")  # A scenario must state this, and a case need not.
    scenario = Scenario.model_validate(
        {
            "name": "answers",
            "instructions": "Ask the question.",
            "language": case.get("language", "en"),
            "lines": _RESULT_LINES,
            "stages": [stage],
        }
    )
    # `say` is a template, and the input is not.
    turn = ScriptedTurn(say="{{ reply }}")
    test = ScenarioTest(name="answer", variables={"reply": case["input"]}, turns=[turn])
    runner = ScenarioTestRunner(scenario, Agent(), test, settings)
    if failure := runner.run():
        raise ValueError(f"{case['input']!r}: {failure}")
    match = _RESULT.search("\n".join(runner.transcript))
    return match[1] if match else ASK_AGAIN


def is_expected(result: str, case: Mapping[str, Any]) -> bool:
    """Compare saved values as templates do, so that "saved 2.50" equals "saved 2.5"."""
    actual, *expected = (
        (text.startswith(SAVED_PREFIX), to_comparable(text.removeprefix(SAVED_PREFIX)))
        for text in (result, *case["expected"])
    )
    return actual in expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=DEFAULT_CASES,
        help="JSON Lines with `stage`, `input`, `expected` (a list of right, wrong, "
        "saved VALUE or ask again), and optionally `language`",
    )
    parser.add_argument("--errors", action="store_true", help="Print each unexpected result")
    options = parser.parse_args()
    settings, cases = load_settings(), read_json_lines(options.file)
    counts: Counter[str] = Counter()
    for case in cases:
        result = run_case(case, settings)
        counts["clear"] += ASK_AGAIN not in case["expected"]
        if not is_expected(result, case):
            counts["asked_again" if result == ASK_AGAIN else "accepted_wrongly"] += 1
            if options.errors:
                print(f"{case['stage']} {case['input']!r} gave {result}, not {case['expected']}")
    for label, count, total in (
        ("Accepted wrongly", counts["accepted_wrongly"], len(cases)),
        ("Clear answers asked again", counts["asked_again"], counts["clear"]),
    ):
        print(f"{label}: {count} of {total} ({count / max(total, 1):.1%})")


if __name__ == "__main__":
    main()
