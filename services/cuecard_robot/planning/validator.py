"""Validates a plan in three stages: parsing, checking skill signatures, and simulation."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from pydantic import ValidationError
from pydantic_core import from_json

from cuecard.errors import InvalidArgumentError, RequestError, format_validation_error
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import CoveragePatternKind, Plan, PlanStep
from cuecard.schema.letter_case import match_case, match_case_at
from cuecard_robot.errors import NoPathError, RefusalError
from cuecard_robot.navigation.occupancy_grid import Point
from cuecard_robot.planning.plan_verbalizer import join_names
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import CLEAN, GO_TO, Facts

MAX_PLAN_STEPS = 40
_CODE_FENCE_PATTERN = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


@dataclass(frozen=True)
class WorldState:
    """A snapshot of a world's facts and the robot's position."""

    world: World
    facts: Facts
    robot_position: Point

    def get_object_place(self, object_name: str) -> str | None:
        """Return the place of `object_name`, or None if the robot is holding it."""
        places = self.world.config.places
        return next((place for place in places if f"{object_name} at {place}" in self.facts), None)

    @property
    def held_object(self) -> str | None:
        objects = self.world.config.objects
        return next(
            (object_name for object_name in objects if f"holding {object_name}" in self.facts), None
        )


def strip_code_fence(text: str) -> str:
    return match[1] if (match := _CODE_FENCE_PATTERN.search(text)) else text


def parse_plan(text: str) -> Plan:
    """Parse JSON that is either a plan or only its list of steps."""
    try:
        data = from_json(strip_code_fence(text))
        data = {"steps": data} if isinstance(data, list) else data
        return Plan.model_validate(match_case_at(data, "pattern", get_args(CoveragePatternKind)))
    except ValidationError as error:
        raise InvalidArgumentError(
            f"The plan does not match its schema: {format_validation_error(error)}"
        ) from None
    except ValueError as error:
        raise InvalidArgumentError(f"The plan is not JSON: {error}") from None


def match_name_case(plan: Plan, world: World) -> Plan:
    """Return `plan` with its skills, arguments and regions spelled as `world` spells them."""
    skills, steps = world.config.all_skills, []
    for step in plan.steps:
        name = match_case(step.skill, skills)
        argument_types = skills[name].arguments if name in skills else {}
        args = {
            key: match_case(value, world.get_choices(argument_types.get(key, [])))
            for key, value in step.args.items()
        }
        steps.append(PlanStep(skill=name, args=args))
    avoid = [match_case(region, world.get_choices("region")) for region in plan.avoid]
    return Plan(steps=steps, avoid=avoid, pattern=plan.pattern)


def validate_plan(plan: Plan, world_state: WorldState) -> Facts:
    """Simulate `plan` and return the resulting facts.

    Raises:
        InvalidArgumentError: A step or a region is invalid.
        RefusalError: The robot cannot reach a step's place or region.
    """
    world, facts = world_state.world, world_state.facts
    if not 0 < len(plan.steps) <= MAX_PLAN_STEPS:
        raise InvalidArgumentError(
            f"A plan must have 1 to {MAX_PLAN_STEPS} steps, got {len(plan.steps)}."
        )
    for region in plan.avoid:
        _check_choice("region to avoid", region, world.get_choices("region"))
    for step_number, step in enumerate(plan.steps, 1):
        try:
            facts = apply_step(step, facts, world)
        except RequestError as error:
            raise InvalidArgumentError(f"Step {step_number}: {error}") from None
    _check_reachability(plan, world_state)
    return facts


def apply_step(step: PlanStep, facts: Facts, world: World) -> Facts:
    validate_step_signature(step, world)
    skill = world.skills[step.skill]
    if unmet := skill.find_unmet_preconditions(step.args, facts):
        raise InvalidArgumentError(f"{step} has unmet preconditions: {', '.join(unmet)}.")
    return skill.apply_effects(step.args, facts)


def validate_step_signature(step: PlanStep, world: World) -> None:
    if (
        step.skill in world.config.all_skills
        and step.skill not in world.skills
        and world.config.nav2
    ):
        raise RefusalError("unbound_skill", skill=step.skill)
    _check_choice("skill", step.skill, world.skills)
    skill = world.skills[step.skill]
    if set(step.args) != set(skill.arguments):
        raise InvalidArgumentError(
            f"{step.skill} takes the arguments {[*skill.arguments]}, got {[*step.args]}."
        )
    for name, argument_type in skill.arguments.items():
        _check_choice(f"{name} for {step.skill}", step.args[name], world.get_choices(argument_type))


def _check_choice(label: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InvalidArgumentError(
            f"Unknown {label}: '{value[:50]}'. Expected one of: {', '.join(choices)}."
        )


def _check_reachability(plan: Plan, world_state: WorldState) -> None:
    world, start = world_state.world, world_state.robot_position
    costmap = world.build_costmap(plan.avoid)
    avoidance = format_robot_line("avoidance", regions=join_names(plan.avoid)) if plan.avoid else ""
    for step in plan.steps:
        if step.skill == GO_TO:
            place = step.args["place"]
            if not costmap.is_reachable(start, world.config.places[place].at):
                raise RefusalError("unreachable_place", place=place, avoidance=avoidance)
        elif step.skill == CLEAN:
            region = step.args["region"]
            area = world.rasterize_polygons([world.config.regions[region]])
            try:
                costmap.find_entry_point(start, area)
            except NoPathError:
                raise RefusalError(
                    "unreachable_region", region=region, avoidance=avoidance
                ) from None
