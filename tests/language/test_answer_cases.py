"""Runs model-labelled answers through the real interpretation and scenario step."""

from pathlib import Path

import pytest

from cuecard.settings import load_settings
from loadtests.benchmarks.answers import is_expected, run_case
from testkit.datasets.json_lines import read_json_lines

CASES = read_json_lines(Path(__file__).parent / "cases/answers.jsonl")


@pytest.fixture(scope="module")
def settings():
    return load_settings()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_an_answer_has_an_expected_result(case, settings):
    assert is_expected(result := run_case(case, settings), case), result


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("0.333", "a third", "right"),
        ("{{ 1 / 3 }}", "0.33", "right"),
        ("{{ 1 / 3 }}", "0.3", "wrong"),
        ("0.125", "an eighth", "right"),
        ("0.14", "a seventh", "wrong"),
        ("two and a half", "2.5", "right"),
        ("75%", "seventy-five", "right"),
    ],
)
def test_an_authored_number_equals_its_other_forms(answer, text, expected, settings):
    stage = {"ask": "How much is it?", "expect": "number", "answer": answer}
    assert run_case({"stage": stage, "input": text}, settings) == expected
