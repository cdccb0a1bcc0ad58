"""Compares the plan validator with an independent model of the bundled home world."""

import json
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuecard.errors import InvalidArgumentError, RequestError
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.validator import MAX_PLAN_STEPS, WorldState, parse_plan, validate_plan
from cuecard_robot.world.model import BUNDLED_WORLDS_DIRECTORY, load_world
from tests.support.hypothesis_settings import build_seeded_settings

WORLD = load_world(BUNDLED_WORLDS_DIRECTORY / "home.world.yaml")
INITIAL_STATE = WorldState(WORLD, WORLD.initial_facts, WORLD.config.places["dock"].at)
PLACES, OBJECTS, REGIONS = map(
    list, (WORLD.config.places, WORLD.config.objects, WORLD.config.regions)
)
SKILL_PARAMETERS = {
    "go_to": ("place", PLACES),
    "clean": ("region", REGIONS),
    "pick": ("object", OBJECTS),
    "put_down": ("object", OBJECTS),
    "open": ("container", ["fridge"]),
    "close": ("container", ["fridge"]),
}
CALLS = [(skill, value) for skill, (_, values) in SKILL_PARAMETERS.items() for value in values]
UNREACHABLE_BY_AVOIDED_REGION = {
    None: set(),
    "rug": {"rug"},
    "kitchen": {"kitchen", "rug", "sink", "counter", "fridge", "table", "bin"},
    "living room": {*PLACES, *REGIONS},  # The robot starts in it.
}


class HouseholdModel:
    """A reference model of the preconditions and effects of the home world's skills."""

    def __init__(self):
        self.robot_place, self.held_object, self.is_fridge_closed, self.cleaned = (
            "dock",
            None,
            True,
            set(),
        )
        self.object_places = {name: item.at for name, item in WORLD.config.objects.items()}

    def is_allowed(self, skill, value):
        can_reach = self.robot_place is not None and not (
            self.robot_place == "fridge" and self.is_fridge_closed
        )
        return (skill, value) in CALLS and {
            "pick": can_reach
            and not self.held_object
            and self.object_places.get(value) == self.robot_place,
            "put_down": can_reach and self.held_object == value,
            "open": self.robot_place == "fridge" and self.is_fridge_closed,
            "close": self.robot_place == "fridge" and not self.is_fridge_closed,
        }.get(skill, True)

    def apply_call(self, skill, value):
        if skill == "go_to":
            self.robot_place = value
        elif skill == "clean":
            self.robot_place, self.cleaned = None, self.cleaned | {value}
        elif skill == "pick":
            self.held_object = value
            del self.object_places[value]
        elif skill == "put_down":
            self.held_object, self.object_places[value] = None, self.robot_place
        else:
            self.is_fridge_closed = skill == "close"

    @property
    def facts(self):
        return {
            f"robot at {self.robot_place or 'no named place'}",
            f"holding {self.held_object}" if self.held_object else "hand empty",
            *["fridge closed"] * self.is_fridge_closed,
            *(f"{item} at {place}" for item, place in self.object_places.items()),
            *(f"{region} cleaned" for region in self.cleaned),
        }


def build_plan_json(calls, avoid=None):
    steps = [
        {"skill": skill, "args": {SKILL_PARAMETERS.get(skill, ["what"])[0]: value}}
        for skill, value in calls
    ]
    return json.dumps({"steps": steps, "avoid": [avoid] if avoid else []})


@st.composite
def possible_calls(draw, household):
    calls = []
    for _ in range(draw(st.integers(1, 12))):
        allowed = [call for call in CALLS if household.is_allowed(*call)]
        skill = draw(st.sampled_from(sorted({skill for skill, _ in allowed})))
        calls.append(draw(st.sampled_from([call for call in allowed if call[0] == skill])))
        household.apply_call(*calls[-1])
    return calls


@build_seeded_settings(100)
@given(st.data(), st.sampled_from(list(UNREACHABLE_BY_AVOIDED_REGION)))
def test_a_feasible_plan_passes_unless_an_avoided_region_blocks_it(data, avoid):
    calls = data.draw(possible_calls(household := HouseholdModel()))
    plan = parse_plan(build_plan_json(calls, avoid))
    if UNREACHABLE_BY_AVOIDED_REGION[avoid] & {
        value for skill, value in calls if skill in ("go_to", "clean")
    }:
        with pytest.raises(RefusalError, match=f"stay off the {avoid}"):
            validate_plan(plan, INITIAL_STATE)
    else:
        assert validate_plan(plan, INITIAL_STATE) == household.facts


@build_seeded_settings(200)
@given(st.data())
def test_the_first_impossible_step_is_the_one_that_is_named(data):
    calls = data.draw(possible_calls(household := HouseholdModel()))
    impossible_calls = [call for call in CALLS if not household.is_allowed(*call)]
    unknown_calls = st.tuples(
        st.sampled_from([*SKILL_PARAMETERS, "fly"]), st.sampled_from(["stairs", "", "Cola"])
    )
    step = data.draw(st.sampled_from(impossible_calls) | unknown_calls)
    remaining_calls = data.draw(st.lists(st.sampled_from(CALLS), max_size=3))
    with pytest.raises(InvalidArgumentError, match=f"^Step {len(calls) + 1}: "):
        validate_plan(parse_plan(build_plan_json([*calls, step, *remaining_calls])), INITIAL_STATE)


@build_seeded_settings(40)
@given(st.data())
def test_on_hardware_no_unbound_skill_passes(data):
    calls = data.draw(possible_calls(HouseholdModel()))
    if any(skill not in ("go_to", "clean") for skill, _ in calls):
        with pytest.raises(InvalidArgumentError, match="not bound"):
            validate_plan(parse_plan(build_plan_json(calls)), build_hardware_state())
    else:
        validate_plan(parse_plan(build_plan_json(calls)), build_hardware_state())


@cache
def build_hardware_state():
    config = WORLD.config.model_copy(update={"nav2": "ws://robot.invalid"})
    return replace(INITIAL_STATE, world=replace(WORLD, config=config))


@pytest.mark.parametrize("count", [0, MAX_PLAN_STEPS + 1])
def test_the_step_limit_is_enforced(count):
    with pytest.raises(InvalidArgumentError, match=f"got {count}"):
        validate_plan(parse_plan(build_plan_json([("go_to", "sofa")] * count)), INITIAL_STATE)


names = st.sampled_from(["steps", "skill", "args", "avoid", "pattern", "place", "go_to", "sofa"])
documents = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=5) | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)


@build_seeded_settings(150)
@given(documents.map(json.dumps) | st.text(max_size=40), st.sampled_from(["{}", "```\n{}```"]))
def test_any_other_text_is_refused_with_a_reason(text, fence):
    try:
        validate_plan(plan := parse_plan(fence.format(text)), INITIAL_STATE)
    except RequestError:
        return
    assert {str(step) for step in plan.steps} == {"go_to(sofa)"}
