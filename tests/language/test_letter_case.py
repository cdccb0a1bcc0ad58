"""Tests that enumerated values and names are matched case-insensitively."""

import json

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError
from typer.testing import CliRunner

from cuecard.messages.robot import TaskSpec
from cuecard.schema.scenario import Scenario
from cuecard_cli.commands.robot.options import robot_app
from cuecard_cli.commands.scenario.schemas import render_json_schema
from cuecard_robot.planning.dispatcher import propose_plan
from cuecard_tools.config import HttpEndpoint
from tests.robot.test_planning import ScriptedPlannerLLM, build_home_state
from tests.support.dialogue import parse_test_scenario

SCENARIO = {
    "name": "trial",
    "instructions": "Be plain.",
    "language": "HR",
    "expression": "Happy",
    "after_ending": "RESTART",
    "stages": [{"name": "count", "ask": "How many?", "expect": "Number"}],
}


def test_enumerated_values_are_normalized():
    assert Scenario.model_validate(SCENARIO).model_dump(exclude_unset=True) == SCENARIO | {
        "language": "hr",
        "expression": "happy",
        "after_ending": "restart",
        "stages": [{"name": "count", "ask": "How many?", "expect": "number"}],
    }


def test_an_uppercase_value_is_accepted_in_lowercase():
    endpoint = HttpEndpoint(url="http://tool.invalid", description="A tool.", method="post")
    assert endpoint.method == "POST"


def test_an_enumerated_key_is_normalized():
    assert parse_test_scenario("phrases: {Yes: [ja]}").phrases == {"yes": ["ja"]}


def test_two_spellings_of_one_key_are_not_merged():
    with pytest.raises(ValidationError):
        Scenario.model_validate(SCENARIO | {"phrases": {"yes": ["ja"], "Yes": ["si"]}})


@pytest.mark.parametrize(("expression", "is_valid"), [("Happy", True), ("Unhappy", False)])
def test_the_published_schema_agrees(expression, is_valid):
    validator = Draft202012Validator(json.loads(render_json_schema("scenario")))
    assert validator.is_valid(SCENARIO | {"expression": expression}) == is_valid


def test_stage_references_are_normalized():
    scenario = parse_test_scenario(
        "stages: [{name: a, ask: Why, next: BYE}, {name: Bye, next: [{to: End}]}]"
    )
    assert [stage.branches[0].to for stage in scenario.stages] == ["Bye", "end"]


def test_stages_that_differ_only_by_case_stay_distinct():
    scenario = parse_test_scenario(
        "stages: [{name: a, ask: Why, next: A}, {name: A, ask: How, next: a}]"
    )
    assert [stage.next for stage in scenario.stages] == ["A", "a"]


def test_a_world_file_is_normalized():
    world_state = build_home_state(
        robot={"start": "DOCK"}, objects={"pen": {"at": "Desk"}}, simulator={"follower": "Pursuit"}
    )
    assert {"robot at dock", "pen at desk"} <= world_state.facts


@pytest.mark.parametrize(
    "task_fields",
    [
        {
            "plan": '{"steps": [{"skill": "GO_TO", "args": {"place": "SINK"}}],'
            ' "avoid": ["Rug"], "pattern": "Spiral"}'
        },
        {"code": 'go_to("SINK")\navoid("Rug")'},
    ],
)
async def test_names_in_a_plan_are_normalized(task_fields):
    proposal = await propose_plan(TaskSpec(**task_fields), build_home_state(), ScriptedPlannerLLM())
    assert proposal.say == "I will go to the sink, and stay off the rug."


def test_command_line_choices_are_accepted(tmp_path):
    (grid := tmp_path / "room.map").write_text("type octile\nheight 2\nwidth 2\nmap\n..\n..\n")
    options = ["--start", "0,0", "--plan-only", "--pattern", "Spiral", "--follower", "PURSUIT"]
    assert CliRunner().invoke(robot_app, ["cover", str(grid), *options]).exit_code == 0
