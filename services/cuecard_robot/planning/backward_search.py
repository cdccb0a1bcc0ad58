"""Finds a plan's missing steps by goal regression over the skills' preconditions and effects."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product
from string import Formatter

from cuecard.errors import RequestError
from cuecard.messages.robot import PlanStep
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.validator import MAX_PLAN_STEPS, apply_step, validate_step_signature
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import (
    HERE,
    NAVIGATION_SKILLS,
    NO_PLACE,
    ROBOT_AT_PREFIX,
    Facts,
    Skill,
    get_robot_place,
    is_satisfied,
)

MAX_EXPANSIONS = 5000
MAX_SEARCH_DEPTH = 12
MAX_BINDINGS = 500
MAX_COMPARED_SOLUTIONS = 3

type Bindings = Mapping[str, str]
type Solution = tuple[list[PlanStep], Facts]


@dataclass(frozen=True)
class Goal:
    """A step that was requested, as opposed to one that only satisfies a precondition."""

    step: PlanStep
    place: str | None = None
    """The place at which to run the step. With None, the search chooses one."""


def repair_plan(steps: Sequence[PlanStep], facts: Facts, world: World) -> list[PlanStep]:
    """Insert missing steps, and drop those that fail only because their effects already hold."""
    goals, place = [], get_robot_place(facts)
    for step in steps:
        validate_step_signature(step, world)
        effects = world.skills[step.skill].effects
        depends_on_place = any(
            f"{{{HERE}}}" in effect and not effect.startswith("not ") for effect in effects
        )
        goals.append(Goal(step, place if depends_on_place and place != NO_PLACE else None))
        if step.skill in NAVIGATION_SKILLS:
            place = step.args.get("place", NO_PLACE)
    return find_steps(goals, facts, world)


def find_steps(goals: Sequence[Goal], facts: Facts, world: World) -> list[PlanStep]:
    search, current_facts = _BackwardSearch(world), facts
    steps: list[PlanStep] = []
    for goal in goals:
        validate_step_signature(goal.step, world)
        skill = world.skills[goal.step.skill]
        values = {**goal.step.args, **({HERE: goal.place} if goal.place else {})}
        effects = _format_templates(skill.effects, {HERE: get_robot_place(current_facts), **values})
        if (
            effects
            and skill.find_unmet_preconditions(goal.step.args, current_facts)
            and all(is_satisfied(effect, current_facts) for effect in effects)
        ):
            continue
        solution = search.find_shortest([(goal.step.skill, values)], current_facts, ())
        if solution is None:
            action = skill.describe_action(goal.step.args)
            if unmet := ", ".join(skill.find_unmet_preconditions(goal.step.args, current_facts)):
                raise RefusalError("unmet_preconditions", action=action, preconditions=unmet)
            raise RefusalError("no_solution", action=action)
        steps, current_facts = steps + solution[0], solution[1]
        if len(steps) > MAX_PLAN_STEPS:
            raise RefusalError("too_many_steps", count=MAX_PLAN_STEPS)
    requested_steps = [goal.step for goal in goals]
    for step in [step for step in steps if step.skill == "open" and step not in requested_steps]:
        steps = _insert_close_step(PlanStep(skill="close", args=step.args), steps, facts, world)
    return steps


def _insert_close_step(
    close_step: PlanStep, steps: list[PlanStep], facts: Facts, world: World
) -> list[PlanStep]:
    """Insert `close_step` at the first index after which no step needs the container open."""
    for index in range(1, len(steps) + 1):
        candidate_steps, current_facts = [*steps[:index], close_step, *steps[index:]], facts
        with suppress(RequestError):
            for step in candidate_steps:
                current_facts = apply_step(step, current_facts, world)
            return candidate_steps
    return steps


class _BackwardSearch:
    def __init__(self, world: World) -> None:
        self._world = world
        self._expansion_count = 0

    def find_shortest(
        self, candidates: list[tuple[str, Bindings]], facts: Facts, open_conditions: tuple[str, ...]
    ) -> Solution | None:
        """Return the shortest solution that ends in one of `candidates`.

        Each candidate is a skill name, with arguments that may be only partly bound.
        """
        options = [
            (name, values, self._get_preconditions(name, values))
            for name, partial_bindings in candidates
            for values in islice(
                self._enumerate_bindings(name, partial_bindings, facts), MAX_BINDINGS
            )
        ]
        options.sort(
            key=lambda option: sum(
                not is_satisfied(precondition, facts) for precondition in option[2]
            )
        )
        solutions = (
            self._solve_preconditions(*option, facts, open_conditions) for option in options
        )
        compared_solutions = islice(filter(None, solutions), MAX_COMPARED_SOLUTIONS)
        return min(compared_solutions, key=lambda solution: len(solution[0]), default=None)

    def _solve_preconditions(
        self,
        name: str,
        values: Bindings,
        preconditions: list[str],
        facts: Facts,
        open_conditions: tuple[str, ...],
    ) -> Solution | None:
        skill = self._world.skills[name]
        steps: list[PlanStep] = []
        # Satisfying one precondition can undo another.
        for _ in range(2 * len(preconditions) + 1):
            unmet = (condition for condition in preconditions if not is_satisfied(condition, facts))
            if (precondition := next(unmet, None)) is None:
                step = PlanStep(skill=name, args={key: values[key] for key in skill.arguments})
                return [*steps, step], skill.apply_effects(step.args, facts)
            self._expansion_count += 1
            if (
                precondition in open_conditions
                or len(open_conditions) >= MAX_SEARCH_DEPTH
                or self._expansion_count > MAX_EXPANSIONS
            ):
                return None
            solution = self.find_shortest(
                list(self._find_achievers(precondition, facts)),
                facts,
                (*open_conditions, precondition),
            )
            if solution is None:
                return None
            steps, facts = steps + solution[0], solution[1]
        return None

    def _find_achievers(self, condition: str, facts: Facts) -> Iterator[tuple[str, Bindings]]:
        for name, skill in self._world.skills.items():
            for effect in skill.effects:
                values = _match_template(effect, condition)
                if values is not None and all(
                    value in self._get_choices(skill, key, facts) for key, value in values.items()
                ):
                    yield name, values

    def _enumerate_bindings(
        self, name: str, partial_bindings: Bindings, facts: Facts
    ) -> Iterator[Bindings]:
        skill = self._world.skills[name]
        hints = [
            hint
            for precondition in skill.needs
            if not precondition.startswith("not ")
            for fact in facts
            if (hint := _match_template(precondition, fact))
            and all(partial_bindings.get(key, value) == value for key, value in hint.items())
        ]
        domains = {}
        for key in [*skill.arguments, HERE]:
            choices = self._get_choices(skill, key, facts)
            hinted = {hint[key] for hint in hints if key in hint}
            domains[key] = [choice for choice in choices if choice in hinted] or choices
        if not any(f"{{{HERE}}}" in precondition for precondition in skill.needs):
            domains[HERE] = [""]
        domains |= {key: [value] for key, value in partial_bindings.items()}
        return (dict(zip(domains, values, strict=True)) for values in product(*domains.values()))

    def _get_choices(self, skill: Skill, key: str, facts: Facts) -> list[str]:
        if key == HERE:
            return [*dict.fromkeys([get_robot_place(facts), *self._world.get_choices("place")])]
        return self._world.get_choices(skill.arguments[key])

    def _get_preconditions(self, name: str, values: Bindings) -> list[str]:
        """Return the preconditions with the robot's place last, because the others may move it."""
        preconditions = _format_templates(self._world.skills[name].needs, values)
        preconditions += [ROBOT_AT_PREFIX + values[HERE]] if values[HERE] else []
        return sorted(
            preconditions, key=lambda precondition: precondition.startswith(ROBOT_AT_PREFIX)
        )


def _format_templates(templates: list[str], values: Bindings) -> list[str]:
    return [template.format_map(values) for template in templates]


def _match_template(template: str, fact: str) -> dict[str, str] | None:
    if template.startswith("not ") != fact.startswith("not "):
        return None
    match = _compile_template(template).fullmatch(fact)
    return match.groupdict() if match else None


@lru_cache(1024)
def _compile_template(template: str) -> re.Pattern[str]:
    pattern = ""
    for text, name, _, _ in Formatter().parse(template):
        pattern += re.escape(text)
        if name:
            pattern += f"(?P={name})" if f"(?P<{name}>" in pattern else f"(?P<{name}>.+)"
    return re.compile(pattern)
