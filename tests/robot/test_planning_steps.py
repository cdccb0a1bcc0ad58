"""Tests plans given as steps or code: their repair, scoring and validation."""

import pytest

from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.rpc import serve_requests
from cuecard.errors import UnavailableError
from cuecard.messages.robot import TaskSpec
from cuecard.messages.tools import RequestCompletion, ScoreContinuations
from cuecard_gateway.llm.background_scheduler import BackgroundScheduler
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.backward_search import repair_plan
from cuecard_robot.planning.dispatcher import propose_plan
from cuecard_robot.planning.llm_client import BusLLMClient
from tests.robot.test_planning import (
    DISCARD_PHRASE,
    HOME,
    ScriptedPlannerLLM,
    build_home_state,
    describe_fetch,
    parse_steps,
    plan_request,
    serialize_steps,
)
from tests.support.models import ScriptedLLM


def test_repair_frees_the_hand_and_closes_what_it_opens():
    facts = HOME.initial_facts - {"hand empty", "mug at desk"} | {"holding mug"}
    assert repair_plan(
        parse_steps("pick cola, go_to sofa, put_down cola"), facts, HOME
    ) == parse_steps(
        "put_down mug, go_to fridge, open fridge, pick cola, close fridge, "
        "go_to sofa, put_down cola"
    )
    with pytest.raises(RefusalError, match="no way to pick up the cola"):
        repair_plan(parse_steps("pick cola"), facts - {"cola at fridge"}, HOME)


async def test_json_errors_go_back_to_the_model_and_missing_steps_are_found():
    llm = ScriptedPlannerLLM("{", serialize_steps("teleport sink"), serialize_steps("pick apple"))
    proposal = await propose_plan(
        TaskSpec(text="Lift the apple.", planner="json"), build_home_state(), llm
    )
    assert proposal.plan.steps == parse_steps("go_to table, pick apple")
    assert len(proposal.rejections) == 2
    assert "teleport" in llm.prompts[-1][-1].content
    assert "3 tries" in (await plan_request("Lift the apple.", *"{{{", planner="json")).say


async def test_saycan_picks_the_likeliest_feasible_step():
    likelihoods = {"pick up the apple": 0.6, "find the apple": 0.2, "done": 0.1}
    proposal = await plan_request(
        "Lift the apple.", likelihoods, likelihoods, likelihoods, planner="saycan"
    )
    assert proposal.plan.steps == parse_steps("go_to table, pick apple")
    assert [(option.likelihood, option.affordance) for option in proposal.scores[0]] == [
        (0.2, 1),
        (0.1, 1),
        (0.6, 0),
    ]


async def test_code_may_call_a_skill_that_has_the_name_of_a_builtin():
    code = 'go_to("fridge")\nopen("fridge")\nclose("fridge")'
    proposal = await propose_plan(TaskSpec(code=code), build_home_state(), ScriptedPlannerLLM())
    assert [step.skill for step in proposal.plan.steps] == ["go_to", "open", "close"]


async def test_code_may_loop_and_branch():
    code = (
        'avoid("rug")\nfor thing in objects():\n'
        '    if is_a(thing, "snack") and place_of(thing) != "table":\n        move(thing, "bin")'
    )
    proposal = await propose_plan(TaskSpec(code=code), build_home_state(), ScriptedPlannerLLM())
    assert (
        proposal.say
        == f"I will {describe_fetch('crisps', 'counter', DISCARD_PHRASE)}, and stay off the rug."
    )


@pytest.mark.parametrize(
    ("spec_fields", "reason"),
    [
        ({}, "exactly one"),
        ({"text": "Hi", "code": "pass"}, "exactly one"),
        ({"plan": "go"}, "not JSON"),
        ({"plan": serialize_steps("teleport sink")}, "Unknown skill: 'teleport'"),
        ({"plan": serialize_steps("go_to moon")}, "Unknown place for go_to: 'moon'"),
        ({"plan": serialize_steps("pick apple")}, "preconditions: apple at dock"),
        ({"plan": serialize_steps(", ".join(["go_to sink"] * 41))}, "1 to 40 steps"),
        ({"code": "if False:\n    pass\nteleport()"}, "teleport"),
        ({"code": 'go_to("moon")'}, "type-check"),
        ({"code": "go_to("}, "The code"),
        (
            {"code": 'try:\n    pick("apple")\nexcept Exception:\n    pass\ngo_to("sink")'},
            "preconditions",
        ),
        ({"code": "while True:\n    pass"}, "time limit"),
        ({"code": 'go_to("sink")\nx = "a" * 10**9'}, "memory"),
        ({"code": 'while True:\n    go_to("sink")'}, "more than 40 steps"),
        (
            {"code": "while True:\n  try:\n    objects()\n  except Exception:\n    pass"},
            "1000 calls",
        ),
        ({"code": "import subprocess"}, "subprocess"),
        (
            {
                "code": "from pathlib import Path\ntry:\n    Path('notes.txt').read_text()\n"
                'except Exception:\n    pass\ngo_to("sink")'
            },
            "may not use files",
        ),
    ],
)
async def test_an_invalid_user_plan_is_rejected_and_never_repaired(spec_fields, reason):
    proposal = await propose_plan(TaskSpec(**spec_fields), build_home_state(), ScriptedPlannerLLM())
    assert proposal.kind == "refusal"
    assert proposal.plan is None
    assert reason in proposal.say


async def test_an_unavailable_llm_raises_instead_of_rejecting():
    with pytest.raises(UnavailableError):
        await plan_request("Hello!", UnavailableError("no gateway"))


async def test_schemas_and_likelihoods_cross_the_bus():
    bus = InMemoryBus()
    gateway, llm = BackgroundScheduler(ScriptedLLM()), BusLLMClient(bus)
    async with (
        serve_requests(bus, RequestCompletion, gateway.generate_completion),
        serve_requests(bus, ScoreContinuations, gateway.score_continuations),
    ):
        assert (await propose_plan(TaskSpec(text="Hello!"), build_home_state(), llm)).kind == "talk"
        assert await llm.score_continuations([], "", ["a", "b"], 2) == [0.5, 0.5]
