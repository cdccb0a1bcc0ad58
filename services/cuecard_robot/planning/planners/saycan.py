"""The SayCan planner, which picks each step by the highest likelihood times affordance."""

from dataclasses import replace
from itertools import islice, product

from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import Plan, PlanStep, Proposal, StepCandidate
from cuecard_robot.planning.llm_client import PlannerLLM, build_few_shot_prompt
from cuecard_robot.planning.validator import WorldState, apply_step
from cuecard_robot.planning.world_prompt import (
    EXAMPLE_WORLD_PROMPT,
    build_world_prompt,
    select_relevant_names,
)
from cuecard_robot.world.skills import GO_TO, Facts

MAX_STEPS = 20
TOP_K = 3
MAX_CANDIDATES_PER_SKILL = 50
DONE = "done"
_SYSTEM_PROMPT = "List a robot's steps for the request, then say done."
_EXAMPLES = [
    (
        EXAMPLE_WORLD_PROMPT + "Discard the rag.",
        "Steps: find the rag. pick up the rag. go to the skip. put down the rag. done.",
    ),
    ("Request: Good morning!", "Steps: done."),
    ("Request: Sweep the yard.", "Steps: clean the yard. done."),
    (
        "Request: Hand me something for this nail.",
        "Steps: find the hammer. pick up the hammer. bring it to you. put down the hammer. done.",
    ),
]


async def plan_with_saycan(text: str, world_state: WorldState, llm: PlannerLLM) -> Proposal:
    messages = build_few_shot_prompt(
        _SYSTEM_PROMPT, _EXAMPLES, build_world_prompt(text, world_state)
    )
    prefix = "Steps:"
    steps: list[PlanStep] = []
    scores: list[list[StepCandidate]] = []
    visited = {world_state.facts}
    while len(steps) <= MAX_STEPS:
        candidates = _build_candidates(text, world_state)
        affordances = {
            phrase: _compute_affordance(step, world_state, visited)
            for phrase, step in candidates.items()
        }
        affordances[DONE] = 1
        likelihoods: dict[str, float] = {}
        # If none of the likeliest steps is feasible, score only the feasible ones.
        for offered in (
            list(affordances),
            [phrase for phrase in affordances if affordances[phrase]],
        ):
            probabilities = await llm.score_continuations(
                messages, prefix, [f" {phrase}." for phrase in offered], TOP_K
            )
            likelihoods |= {
                phrase: probability
                for phrase, probability in zip(offered, probabilities, strict=True)
                if probability
            }
            if any(map(affordances.get, likelihoods)):
                break
        else:
            return Proposal(kind="refusal", say=format_robot_line("no_next_step"), scores=scores)
        ranked = sorted(
            likelihoods,
            key=lambda phrase: (-likelihoods[phrase] * affordances[phrase], -likelihoods[phrase]),
        )
        scores.append(
            [
                StepCandidate(
                    step=option, likelihood=likelihoods[option], affordance=affordances[option]
                )
                for option in ranked[: 2 * TOP_K]
            ]
        )
        if ranked[0] == DONE:
            plan = Plan(steps=steps) if steps else None
            return Proposal(kind="plan" if plan else "talk", plan=plan, scores=scores)
        steps.append(candidates[ranked[0]])
        prefix += f" {ranked[0]}."
        world_state = replace(
            world_state, facts=apply_step(steps[-1], world_state.facts, world_state.world)
        )
        visited.add(world_state.facts)
    reason = format_robot_line("step_limit_reached", count=MAX_STEPS)
    return Proposal(kind="refusal", say=reason, scores=scores)


def _build_candidates(text: str, world_state: WorldState) -> dict[str, PlanStep]:
    world, candidates = world_state.world, {}
    for name, skill in world.skills.items():
        choices = [
            select_relevant_names(world.get_choices(argument_type), text, world)
            for argument_type in skill.arguments.values()
        ]
        for values in islice(product(*choices), MAX_CANDIDATES_PER_SKILL):
            args = dict(zip(skill.arguments, values, strict=True))
            candidates[skill.describe_action(args)] = PlanStep(skill=name, args=args)
    object_names = select_relevant_names(world.get_choices("object"), text, world)
    places = {
        f"find the {object_name}": world_state.get_object_place(object_name)
        for object_name in object_names
    }
    places["bring it to you"] = world.config.person
    navigation_steps = {
        phrase: PlanStep(skill=GO_TO, args={"place": place})
        for phrase, place in places.items()
        if place
    }
    return navigation_steps | candidates


def _compute_affordance(step: PlanStep, world_state: WorldState, visited: set[Facts]) -> float:
    """Return 1 if the step's preconditions hold and it leads to no `visited` state, else 0."""
    skill = world_state.world.skills[step.skill]
    if skill.find_unmet_preconditions(step.args, world_state.facts):
        return 0
    return float(
        not skill.effects or skill.apply_effects(step.args, world_state.facts) not in visited
    )
