"""Planners in which the LLM writes the whole plan, as JSON or Python, and retries on errors."""

import asyncio
import json
from collections.abc import Callable

from cuecard.errors import RequestError
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import Plan, Proposal
from cuecard.messages.tools import ChatMessage
from cuecard_robot.planning.backward_search import repair_plan
from cuecard_robot.planning.llm_client import (
    JsonSchema,
    PlannerLLM,
    build_enum_schema,
    build_few_shot_prompt,
    build_object_schema,
)
from cuecard_robot.planning.planners import code_sandbox
from cuecard_robot.planning.validator import (
    MAX_PLAN_STEPS,
    WorldState,
    parse_plan,
    strip_code_fence,
    validate_plan,
)
from cuecard_robot.planning.world_prompt import EXAMPLE_WORLD_PROMPT, build_world_prompt
from cuecard_robot.world.model import World

MAX_ATTEMPTS = 3
MAX_JSON_TOKENS = 300
MAX_CODE_TOKENS = 150


def _serialize_steps(*steps: tuple[str, str, str]) -> str:
    step_dicts = [{"skill": skill, "args": {key: value}} for skill, key, value in steps]
    return json.dumps(step_dicts, separators=(",", ":"))


def _build_carry_example(object_name: str, place: str) -> str:
    fetch_steps = ("go_to", "place", "bench"), ("pick", "object", object_name)
    return _serialize_steps(
        *fetch_steps, ("go_to", "place", place), ("put_down", "object", object_name)
    )


_JSON_EXAMPLES = [
    (EXAMPLE_WORLD_PROMPT + "Discard the rag.", _build_carry_example("rag", "skip")),
    ("Request: Good morning!", "[]"),
    ("Request: Sweep the yard.", _serialize_steps(("clean", "region", "yard"))),
    ("Request: Hand me something for this nail.", _build_carry_example("hammer", "porch")),
]
_CODE_EXAMPLES = [
    (EXAMPLE_WORLD_PROMPT + "Discard the rag.", 'move("rag", "skip")'),
    ("Request: Good morning!", "pass"),
    ("Request: Sweep the yard.", 'clean("yard")'),
    (
        "Request: Fetch every tool on the bench.",
        'for thing in objects_at("bench"):\n    if is_a(thing, "tool"):\n'
        '        move(thing, "porch")',
    ),
    ("Request: Hand me something for this nail.", 'move("hammer", "porch")'),
]


async def plan_with_json(text: str, world_state: WorldState, llm: PlannerLLM) -> Proposal:
    world = world_state.world
    skills = "; ".join(
        f"{name}({', '.join(skill.arguments)})" for name, skill in world.skills.items()
    )
    system_prompt = f"Write a robot's steps as JSON, or [] if there is no task. Skills: {skills}."

    def parse_response(response: str) -> Plan:
        plan = parse_plan(response)
        return plan.model_copy(update={"steps": repair_plan(plan.steps, world_state.facts, world)})

    messages = build_few_shot_prompt(
        system_prompt, _JSON_EXAMPLES, build_world_prompt(text, world_state)
    )
    return await _generate_valid_plan(
        messages, MAX_JSON_TOKENS, build_steps_schema(world), parse_response, world_state, llm
    )


async def plan_with_code(text: str, world_state: WorldState, llm: PlannerLLM) -> Proposal:
    functions = "\n".join(
        name + signature.removesuffix(" -> None")
        for name, signature in code_sandbox.build_signatures(world_state.world).items()
    )
    system_prompt = (
        f"Write only Python for a robot, or pass if there is no task. Functions:\n{functions}"
    )
    messages = build_few_shot_prompt(
        system_prompt, _CODE_EXAMPLES, build_world_prompt(text, world_state)
    )
    return await _generate_valid_plan(
        messages,
        MAX_CODE_TOKENS,
        None,
        lambda code: code_sandbox.run_plan_code(code, world_state),
        world_state,
        llm,
    )


def build_steps_schema(world: World) -> JsonSchema:
    steps = []
    for name, skill in world.skills.items():
        args = {
            key: build_enum_schema(world.get_choices(argument_type))
            for key, argument_type in skill.arguments.items()
        }
        steps.append(
            build_object_schema(
                {"skill": build_enum_schema([name]), "args": build_object_schema(args)}
            )
        )
    return {"type": "array", "items": {"anyOf": steps}, "maxItems": MAX_PLAN_STEPS}


async def _generate_valid_plan(
    messages: list[ChatMessage],
    max_tokens: int,
    schema: JsonSchema | None,
    parse_response: Callable[[str], Plan],
    world_state: WorldState,
    llm: PlannerLLM,
) -> Proposal:
    rejections: list[str] = []
    code = None
    for _ in range(MAX_ATTEMPTS):
        response = await llm.complete(messages, max_tokens, schema)
        if not rejections and "".join(strip_code_fence(response).split()) in ("[]", "pass"):
            return Proposal(kind="talk")
        code = None if schema else strip_code_fence(response)
        try:
            plan = await asyncio.to_thread(parse_response, response)
            await asyncio.to_thread(validate_plan, plan, world_state)
        except RequestError as error:
            rejections.append(str(error))
            feedback = ChatMessage(role="user", content=f"{str(error)[:300]} Write it again.")
            messages = [*messages, ChatMessage(role="assistant", content=response), feedback]
        else:
            return Proposal(kind="plan", plan=plan, rejections=rejections, code=code)
    reason = format_robot_line("no_valid_plan", count=MAX_ATTEMPTS, rejection=rejections[-1])
    return Proposal(kind="refusal", say=reason, rejections=rejections, code=code)
