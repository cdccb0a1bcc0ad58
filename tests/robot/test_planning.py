"""Tests planning from a request to a validated plan, with a scripted LLM."""

import json
from dataclasses import replace

import pytest

from cuecard.errors import InvalidArgumentError
from cuecard.messages.robot import PlanStep, TaskSpec
from cuecard_robot.planning import dispatcher
from cuecard_robot.planning.dispatcher import propose_plan, warm_prompt_cache
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import load_worlds
from cuecard_robot.world.schema import WorldFile

(HOME,) = load_worlds(None)
WATER_SKILL = {
    "does": "water the {plant}",
    "arguments": {"plant": ["fern", "ivy"]},
    "needs": ["holding water", "robot at desk"],
    "effects": ["{plant} watered"],
}


class ScriptedPlannerLLM:
    """Implements `PlannerLLM` with scripted responses, and records each prompt and schema."""

    def __init__(self, *responses):
        self.responses, self.prompts, self.schemas = list(responses), [], []

    async def complete(self, messages, max_tokens, schema=None):
        self.prompts.append(list(messages))
        self.schemas.append(schema)
        response = self.responses.pop(0)
        if isinstance(response, Exception):
            raise response
        return response if isinstance(response, str) else json.dumps(response)

    async def score_continuations(self, messages, prefix, continuations, top_k):
        likelihoods = self.responses[prefix.count(".")]
        return [likelihoods.get(continuation.strip(" ."), 0) for continuation in continuations]


def build_home_state(**changes):
    config = WorldFile.model_validate(HOME.config.model_dump(exclude_unset=True) | changes)
    world = replace(HOME, config=config)
    return WorldState(world, world.initial_facts, config.places["dock"].at)


async def plan_request(text, *responses, planner="goals", world_state=None):
    return await propose_plan(
        TaskSpec(text=text, planner=planner),
        world_state or build_home_state(),
        ScriptedPlannerLLM(*responses),
    )


def parse_steps(text):
    argument_names = {"go_to": "place", "open": "container", "close": "container"}
    pairs = (step.split() for step in text.split(", "))
    return [
        PlanStep(skill=skill, args={argument_names.get(skill, "object"): name})
        for skill, name in pairs
    ]


def serialize_steps(text):
    return json.dumps([step.model_dump() for step in parse_steps(text)])


def describe_fetch(object_name, place, delivery="bring it to you"):
    return f"fetch the {object_name} from the {place} and {delivery}"


DISCARD_PHRASE = "put it in the bin"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Could you get me a coke?", describe_fetch("cola", "fridge")),
        ("bring me the spnoge please", describe_fetch("sponge", "sink")),
        (
            "Pick up the cup and put it on the table.",
            describe_fetch("mug", "desk", "take it to the table"),
        ),
        ("Bring me a snack that is not an apple.", describe_fetch("crisps", "counter")),
        ("I'm allergic to apples, can I have a snack?", describe_fetch("crisps", "counter")),
        ("I'd like a caffeine-free drink.", describe_fetch("water", "counter")),
        ("Throw away everything on the table.", describe_fetch("apple", "table", DISCARD_PHRASE)),
        ("Throw the fruit in the bin.", describe_fetch("apple", "table", DISCARD_PHRASE)),
        (
            "Bring me two drinks.",
            f"{describe_fetch('water', 'counter')}, then {describe_fetch('cola', 'fridge')}",
        ),
        ("Don't bring the apple, bring the book.", describe_fetch("book", "desk")),
        ("Bring me a cup of water.", describe_fetch("water", "counter")),
        (
            "Get the book, the rug is wet so go around it.",
            f"{describe_fetch('book', 'desk')}, and stay off the rug",
        ),
        ("Go and open the fridge.", "open the fridge"),
        ("Come here, and stay away from the kitchen.", "go to the sofa, and stay off the kitchen"),
        ("Vacuum the living room in a spiral.", "clean the living room in a spiral"),
        (
            "Don't clean the kitchen, clean the living room.",
            "clean the living room, and stay off the kitchen",
        ),
    ],
)
async def test_plain_commands_need_no_model(text, expected):
    assert (await plan_request(text)).say == f"I will {expected}."


@pytest.mark.parametrize(
    "text",
    [
        "Clean the kitchen but stay off the rug",
        "clean the kitchen, but stay of the rag.",
        "Clean the kitchen. But stay off the rug.",
        "Stay off the rug and clean the kitchen.",
        "Avoid the stairs and the rug while you mop the kitchen",
        "Clean the kitchen except for the rug.",
        "Clean the kitchen but not the rug.",
        "Clean the kitchen and don't go on the rug",
        "Clean the kitchen without touching the rug",
        "Clean the kitchen, the rug is wet.",
        "stay off the big red rug clean the kitchen",
        "Clean the kitchen and keep the rug dry.",
        "Clean the kitchen and leave the rug alone.",
        "Clean the kitchen, the rug is off limits",
    ],
)
async def test_an_exclusion_is_parsed_in_any_phrasing(text):
    assert (await plan_request(text)).say == "I will clean the kitchen, and stay off the rug."


async def test_an_exclusion_survives_a_model_that_misses_it():
    proposal = await plan_request(
        "Clean the kitchen, not the rug", 'clean("kitchen")', planner="code"
    )
    assert proposal.plan.avoid == ["rug"]


@pytest.mark.parametrize(
    ("text", "response", "reason"),
    [
        ("Bring me a banana.", {"do": "bring"}, "no banana"),
        ("Bring me an apple pie.", {"do": "bring"}, "no apple pie"),
        ("A pear would be nice.", {"need": "pear", "do": "bring", "object": "apple"}, "no pear"),
        ("Bring me three drinks.", None, "only 2"),
        ("Clean the kitchen but stay off the carpet.", None, "no region 'carpet'"),
        ("Get the apple and stay out of the kitchen.", None, "cannot get to the table"),
        ("Go to the bus stop.", None, "no place"),
        ("Put the apple on the table.", None, "already"),
        ("Juggle.", {"do": "cannot"}, "no skill"),
    ],
)
async def test_an_impossible_request_is_rejected_with_a_reason(text, response, reason):
    proposal = await plan_request(text, response)
    assert proposal.kind == "refusal"
    assert proposal.plan is None
    assert reason in proposal.say
    assert "stop" not in proposal.say


async def test_a_technical_error_is_not_spoken(monkeypatch):
    def reject_plan(*_):
        raise InvalidArgumentError("steps must not be empty")

    monkeypatch.setattr(dispatcher, "validate_plan", reject_plan)
    proposal = await plan_request("Bring me the book.")
    assert proposal.plan is None
    assert proposal.say == "I could not work out what to do."


async def test_no_planner_substitutes_for_an_unknown_object():
    proposal = await plan_request("Bring me a banana.", 'move("apple", "sofa")', planner="code")
    assert proposal.say == "I know of no banana here."


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        (
            "Move the apple.",
            "To the desk.",
            describe_fetch("apple", "table", "take it to the desk"),
        ),
        ("Bring me the drink.", "The coke.", describe_fetch("cola", "fridge")),
        ("Throw something away.", "The apple.", describe_fetch("apple", "table", DISCARD_PHRASE)),
        ("Clean up.", "The kitchen.", "clean the kitchen"),
        ("Clear off the table.", "In the bin.", describe_fetch("apple", "table", DISCARD_PHRASE)),
        ("Get me something to write with.", "Yes.", describe_fetch("book", "desk")),
    ],
)
async def test_a_reply_resolves_a_clarification_question(text, reply, expected):
    guess = {"need": "pen", "do": "bring", "object": "book"}
    assert (await plan_request(text, guess)).kind == "question"
    assert (await plan_request(f"{text} {reply}", guess)).say == f"I will {expected}."


@pytest.mark.parametrize(
    "text", ["Hello!", "Give me a hint.", "How do I clean a kitchen?", "Don't clean the kitchen."]
)
async def test_conversation_is_not_a_task(text):
    assert (await plan_request(text, {"do": "talk"})).kind == "talk"


async def test_the_goal_prompt_starts_with_the_warmed_prefix():
    llm = ScriptedPlannerLLM("", "not JSON", {"need": "wipes", "do": "bring", "object": "sponge"})
    await warm_prompt_cache(HOME, llm)
    proposal = await propose_plan(TaskSpec(text="Oh no, what a puddle."), build_home_state(), llm)
    assert proposal.plan.steps == parse_steps(
        "go_to sink, pick sponge, go_to sofa, put_down sponge"
    )
    warm_up_prompt, request_prompt = (
        "".join(message.content for message in prompt) for prompt in llm.prompts[:2]
    )
    assert request_prompt.startswith(warm_up_prompt)


async def test_search_satisfies_the_preconditions_of_a_custom_skill():
    proposal = await plan_request(
        "Water the fern.", world_state=build_home_state(skills={"water_plant": WATER_SKILL})
    )
    assert proposal.plan.steps[:-1] == parse_steps("go_to counter, pick water, go_to desk")
    assert proposal.say.endswith("water the fern.")


async def test_an_unbound_skill_is_neither_offered_nor_planned_on_hardware():
    hardware_state, llm = (
        build_home_state(nav2="ws://robot.invalid"),
        ScriptedPlannerLLM({"do": "talk"}),
    )
    await propose_plan(TaskSpec(text="The apple, the fridge."), hardware_state, llm)
    assert '"open"' not in json.dumps(llm.schemas)
    assert (
        "not bound" in (await plan_request("Bring me the apple.", world_state=hardware_state)).say
    )


async def test_two_hundred_objects_fit_in_a_prompt():
    objects = {f"part {number}": {"at": "fridge", "about": ["spare"]} for number in range(199)}
    large_world_state = build_home_state(
        objects=objects | {"towel": {"at": "fridge", "about": ["dries"]}}
    )
    llm = ScriptedPlannerLLM({"do": "bring", "object": "towel"})
    assert (
        await propose_plan(TaskSpec(text="Oh for a towel."), large_world_state, llm)
    ).kind == "plan"
    assert len(llm.prompts[0][-1].content) < 600
    assert (
        "more than 40"
        in (await plan_request("Bring me everything.", world_state=large_world_state)).say
    )
