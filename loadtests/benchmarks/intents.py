"""Measures `whenever` rules and the built-in meanings, with `CUECARD_EMBEDDING_MODEL`."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cuecard.messages.cues import Trigger
from cuecard.messages.speech_events import Utterance
from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings, load_settings
from cuecard_prompt.conversation.state import Conversation, ScenarioState, SessionState, VisitState
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.understanding.intent_model import IntentModel, load_intent_model
from cuecard_prompt.understanding.interpretation import UtteranceInterpreter
from cuecard_prompt.understanding.meaning_classifier import classify_meaning
from cuecard_prompt.understanding.rule_matcher import RuleMatcher
from testkit.datasets.json_lines import read_json_lines
from testkit.datasets.queries import IntentQueries, load_intent_domains
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory

INPUT_DIRECTORY = Path(__file__).parent / "inputs"
ACTIONS: dict[str, dict[str, Any]] = {"say": {"say": "Yes."}, "call": {"call": {"tool": "tool"}}}
TIMED_QUERY_COUNT = 200


class RuleBenchmark:
    """Scores queries against rules, through the product's matcher."""

    def __init__(self, model: IntentModel, settings: Settings) -> None:
        self._matcher = RuleMatcher(model)
        self._settings = settings

    def measure_rules(
        self, domains: list[list[IntentQueries]], out_of_scope: list[str], size: int, action: str
    ) -> str:
        """Divide each domain into scenarios of `size` rules, and put all its queries to each."""
        counts: Counter[tuple[str, str]] = Counter()
        for intents in domains:
            starts = range(0, len(intents) - size + 1, size)
            scenarios = {
                start: build_scenario(
                    [intent.examples for intent in intents[start:][:size]], action
                )
                for start in starts
            }
            queries = [(None, query) for query in out_of_scope]
            for index, query in [*queries, *_iterate_queries(intents)]:
                for start, scenario in scenarios.items():
                    matched = self.match_rule(query, scenario)
                    group = "out of scope" if index is None else "neighbour"
                    group = "own" if index in range(start, start + size) else group
                    is_right = matched is not None and start + matched == index
                    outcome = "right" if is_right else "none" if matched is None else "wrong"
                    counts[group, outcome] += 1
                    counts[group, "all"] += 1
        rates = [
            ("own", "right"),
            ("own", "wrong"),
            ("neighbour", "wrong"),
            ("out of scope", "wrong"),
        ]
        return ", ".join(
            f"{group} {outcome} {counts[group, outcome] / total:.1%} of {total}"
            for group, outcome in rates
            if (total := counts[group, "all"])
        )

    def measure_stances(self, action: str) -> str:
        counts: Counter[str] = Counter()
        for case in read_json_lines(INPUT_DIRECTORY / "stances.jsonl"):
            scenario = build_scenario([case["examples"]], action)
            for stance in ("direct", "negated", "mention"):
                counts[stance] += sum(
                    self.match_rule(text, scenario) is not None for text in case[stance]
                )
                counts[f"{stance} total"] += len(case[stance])
        return ", ".join(
            f"{stance} {counts[stance]} of {counts[f'{stance} total']}"
            for stance in ("direct", "negated", "mention")
        )

    def match_rule(self, text: str, scenario: Scenario) -> int | None:
        matches = self._matcher.match_rules(text, Agent().build_context(scenario, self._settings))
        return matches[0].index if matches else None


def build_scenario(example_sets: Sequence[list[str]], action: str) -> Scenario:
    rules = [{"examples": examples, **ACTIONS[action]} for examples in example_sets]
    stages = [{"name": "question", "ask": "Ready?"}]
    return Scenario.model_validate(
        {"name": "intents", "instructions": "None.", "whenever": rules, "stages": stages}
    )


def measure_meanings(model: IntentModel) -> Iterator[str]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for case in read_json_lines(INPUT_DIRECTORY / "meanings.jsonl"):
        language, expected = case["language"], case["expected"]
        match = classify_meaning(model, case["input"], language)
        outcome = "none" if match is None else "right" if match.meaning == expected else "wrong"
        counts[language, expected, outcome] += 1
        counts[language, expected, "all"] += 1
        if match and outcome == "wrong":
            counts[language, match.meaning, "false"] += 1
            counts[language, match.meaning, "certain"] += match.is_certain
    for language, label in sorted({key[:2] for key in counts}):
        total, right, wrong, false, certain = (
            counts[language, label, name] for name in ("all", "right", "wrong", "false", "certain")
        )
        yield (
            f"{language} {label:<13}{right:>4} of {total:>3} right, {wrong:>2} taken for another; "
            f"{false} others taken for it, {certain} with certainty"
        )


def measure_time(intents: list[IntentQueries], queries: list[str], settings: Settings) -> str:
    """Time all interpretation, the safety screen included, for queries that are not cached."""
    interpreter = UtteranceInterpreter(settings)
    scenario = build_scenario([intent.examples for intent in intents], "say")
    state = Conversation(
        session=SessionState(id="session"),
        visit=VisitState(id="visit", last_turn_at=0),
        run=ScenarioState(scenario=scenario),
    )
    durations = []
    for query in queries[: TIMED_QUERY_COUNT + 1]:
        trigger = Trigger(turn="turn", utterance=Utterance(text=query), at=0)
        started_at = time.perf_counter()
        interpreter.interpret_turn(state, trigger)
        durations.append(time.perf_counter() - started_at)
    median, p95 = np.percentile(durations[1:], [50, 95]) * 1000  # The first embeds the examples.
    return f"median {median:.1f} ms, p95 {p95:.1f} ms"


def _iterate_queries(intents: list[IntentQueries]) -> Iterator[tuple[int | None, str]]:
    for index, intent in enumerate(intents):
        yield from ((index, query) for query in intent.queries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the tuning half of the queries")
    options, settings = parser.parse_args(), load_settings()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    domains, out_of_scope = load_intent_domains(data_directory, is_held_out=not options.tuning)
    model = load_intent_model(settings)
    print(f"Interpretation: {measure_time(domains[0], out_of_scope, settings)}")
    benchmark = RuleBenchmark(model, settings)
    for action in ACTIONS:
        for size in (len(domains[0]), 2, 1):
            rates = benchmark.measure_rules(domains, out_of_scope, size, action)
            print(f"{size} `{action}` rules: {rates}")
        print(f"One `{action}` rule fires for: {benchmark.measure_stances(action)}")
    print(*measure_meanings(model), sep="\n")


if __name__ == "__main__":
    main()
