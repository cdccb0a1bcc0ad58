"""Mistakes that would fail a turn are refused when a scenario is checked or stored."""

import pytest

from cuecard.messages.scenario_registry import ScenarioVersionText
from cuecard.store import save_record
from cuecard_prompt.scenarios.store_source import (
    INDEX_RECORD_NAME,
    StoredScenarioIndex,
    StoredVersion,
)
from tests.support import commands
from tests.support.dialogue import Dialogue

HEADER = "name: quiz\ninstructions: Be plain.\n"
ASK_NAME = "stages:\n  - {name: who, ask: 'Who?', save: who}\n  - name: drink\n"
MISTAKES = {
    "misspelt field": ("ending: '{{ score.rigth }} right'", 3, "did you mean 'right'?"),
    "field in a condition": (
        "stages:\n  - name: a\n    until: stage['turn'] > 2",
        5,
        "did you mean 'turns'?",
    ),
    "field in a branch that is not taken": (
        "greeting: '{% if user.id %}{{ user.nmae }}{% endif %}Hi'",
        3,
        "did you mean 'name'?",
    ),
    "field of a number": ("ending: '{{ tries.count }}'", 3, "'tries' has no field 'count'"),
    "answer beside a saved variable": (
        f"{ASK_NAME}    ask: 'Which, {{{{ who }}}}?'\n    choices: [tea, milk]\n    answer: juice",
        8,
        "not one of the choices",
    ),
    "number that is not offered": (
        f"{ASK_NAME}    ask: How many?\n    expect: number\n    choices: [1, 2]\n    answer: 3",
        9,
        "not one of the choices",
    ),
}


async def check_text(cuecard, text):
    return (await cuecard.http.post("/v1/scenario-checks", content=HEADER + text)).json()


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES.values(), ids=MISTAKES)
async def test_a_mistake_is_reported_on_its_line(cuecard, text, line, cause):
    problem = (await check_text(cuecard, text))["problem"]
    assert problem.startswith(f"line {line}:")
    assert cause in problem
    assert (await cuecard.http.put("/v1/scenarios/quiz", content=HEADER + text)).status_code == 422


@pytest.mark.parametrize(
    "text",
    [
        "stages: [{name: a, call: {tool: clock}, save: now}]\nending: '{{ now.time }}'",
        "variables: {cups: [tea]}\nending: '{{ cups[0] }} {{ score.right }} {{ user.name }}'",
        "stages: [{name: a, ask: 'How many?', expect: number, choices: [one, two], answer: 2}]",
    ],
)
async def test_a_valid_scenario_passes(cuecard, text):
    assert "problem" not in await check_text(cuecard, text)


@pytest.mark.parametrize("reply", ["2", "two", "a pair"])
def test_a_correct_number_that_is_also_a_choice_is_graded_right(reply):
    stage = (
        "{name: a, ask: 'How many?', expect: number, choices: {'1': [], '2': [a pair]}, answer: 2}"
    )
    assert Dialogue(f"stages: [{stage}]").say(reply).verdict == "right"


def test_the_command_reports_the_mistake(tmp_path):
    (file := tmp_path / "quiz.yaml").write_text(HEADER + MISTAKES["misspelt field"][0])
    assert "line 3" in commands.run_cli("scenario", "check", file).stdout


async def test_a_scenario_that_is_already_stored_still_loads(cuecard):
    stored = ScenarioVersionText(
        version=1, stored_at=0, text=HEADER + MISTAKES["misspelt field"][0]
    )
    await save_record(cuecard.runtime.store, "quiz:1", StoredVersion(stored=stored))
    await save_record(
        cuecard.runtime.store, INDEX_RECORD_NAME, StoredScenarioIndex(in_use={"quiz": 1})
    )
    assert (await cuecard.http.get("/v1/scenarios/quiz")).status_code == 200
