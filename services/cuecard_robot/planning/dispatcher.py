"""Selects the planner for a task, and validates the plan whichever planner made it."""

import asyncio

from cuecard.errors import RequestError
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import PlannerKind, Proposal, TaskSpec
from cuecard.observability.logging import log
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.llm_client import PlannerLLM
from cuecard_robot.planning.nlu import goal_prompt
from cuecard_robot.planning.nlu.constraint_parser import apply_constraints
from cuecard_robot.planning.nlu.parsed_request import ParsedRequest
from cuecard_robot.planning.nlu.unparsed_words import find_unparsed_words
from cuecard_robot.planning.nlu.unsupported_constructions import find_unsupported_reason
from cuecard_robot.planning.plan_verbalizer import verbalize_plan
from cuecard_robot.planning.planners import code_sandbox
from cuecard_robot.planning.planners.generative import plan_with_code, plan_with_json
from cuecard_robot.planning.planners.goal_based import plan_with_goals, reject_unknown_objects
from cuecard_robot.planning.planners.saycan import plan_with_saycan
from cuecard_robot.planning.validator import WorldState, match_name_case, parse_plan, validate_plan
from cuecard_robot.world.model import World

MAX_QUOTED_WORDS = 4
_PLANNERS = {
    "goals": plan_with_goals,
    "json": plan_with_json,
    "saycan": plan_with_saycan,
    "code": plan_with_code,
}


async def propose_plan(spec: TaskSpec, world_state: WorldState, llm: PlannerLLM) -> Proposal:
    """Return the plan for `spec` with its read-back, or a question or a refusal.

    The refusal of a `text` is speech. That of a `plan` or `code` may be a technical message.
    """
    if [spec.text, spec.plan, spec.code].count(None) != 2:
        return Proposal(kind="refusal", say="Give exactly one of `text`, `plan` and `code`.")
    proposal = Proposal(kind="refusal")
    try:
        proposal = await _build_unvalidated_proposal(spec, world_state, llm)
        if plan := proposal.plan:
            await asyncio.to_thread(validate_plan, plan, world_state)
            proposal.say = verbalize_plan(plan, world_state.facts, world_state.world)
    except RequestError as error:
        proposal.kind, proposal.plan, proposal.say = "refusal", None, str(error)
        if spec.text and not isinstance(error, RefusalError):
            log.warning("planner failed", planner=spec.planner, cause=str(error))
            proposal.say = format_robot_line("no_goal")
    return proposal


async def warm_prompt_cache(world: World, llm: PlannerLLM) -> None:
    """Load the prefix of the default planner's prompts into the LLM's KV cache."""
    await llm.complete(goal_prompt.build_goal_prompt("", world.get_choices("object"), world), 1)


async def _build_unvalidated_proposal(
    spec: TaskSpec, world_state: WorldState, llm: PlannerLLM
) -> Proposal:
    if spec.text:
        return await _plan_request(ParsedRequest(spec.text, world_state), spec.planner, llm)
    if spec.code is not None:
        plan = await asyncio.to_thread(code_sandbox.run_plan_code, spec.code, world_state)
    else:
        plan = match_name_case(parse_plan(spec.plan or ""), world_state.world)
    return Proposal(kind="plan", plan=plan, code=spec.code)


async def _plan_request(request: ParsedRequest, planner: PlannerKind, llm: PlannerLLM) -> Proposal:
    """Run `planner`, and replace its plan with a question unless `request` was fully understood."""
    text, world_state = request.text, request.world_state
    reason = find_unsupported_reason(request)
    if reason and request.parse.commands and any(word.kind for word in request.words):
        return _ask_to_restate(reason)
    # Any other request may be only conversation, which the planner decides.
    proposal = await _PLANNERS[planner](text, world_state, llm)
    if reason and proposal.kind != "talk":
        return _ask_to_restate(reason)
    if not proposal.plan:
        return proposal
    reject_unknown_objects(text, world_state)
    plan = apply_constraints(proposal.plan, text, world_state.world)
    uses_grammar = planner == "goals" and request.parse.commands
    if uses_grammar and (words := find_unparsed_words(request, plan)):
        quote = " ".join(words[:MAX_QUOTED_WORDS])
        return _ask_to_restate(format_robot_line("unparsed_words", words=quote))
    return proposal.model_copy(update={"plan": plan})


def _ask_to_restate(reason: str) -> Proposal:
    return Proposal(kind="question", say=f"{reason} {format_robot_line('restate')}")
