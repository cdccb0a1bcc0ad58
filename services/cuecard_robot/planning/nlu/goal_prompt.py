"""Asks the LLM for a goal, under a schema that allows only existing and plausible names."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cuecard.messages.tools import ChatMessage
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.llm_client import (
    JsonSchema,
    PlannerLLM,
    build_enum_schema,
    build_few_shot_prompt,
    build_object_schema,
)
from cuecard_robot.planning.validator import strip_code_fence
from cuecard_robot.planning.world_prompt import describe_object, select_relevant_names
from cuecard_robot.world.model import World

MAX_TOKENS = 80
MAX_ATTEMPTS = 2
MAX_NEED_CHARACTERS = 40
TALK = "talk"
CANNOT = "cannot"
BRING = "bring"
DISCARD = "throw away"
MOVE = "move to"

type ActionSpace = Mapping[str, Mapping[str, list[str]]]
"""An action space maps each action to the choices for each of its arguments."""

_SYSTEM_PROMPT = (
    "You are a home robot. In JSON, say what the person needs and what you do about it. "
    'Do "talk" if it is only chat or a question, and "cannot" if nothing listed will do.'
)
_EXAMPLE_OBJECTS = (
    "Things: hammer (tool), blanket (warm), milk (drink), bread (food), "
    "torch (gives light), plaster (covers cuts)\n"
)
_EXAMPLES = [
    (_EXAMPLE_OBJECTS, "I am so cold.", "warm", {"do": BRING, "object": "blanket"}),
    ("", "Good morning, how are things?", "an answer", {"do": TALK}),
    ("", "I cut myself on the bread knife!", "covers cuts", {"do": BRING, "object": "plaster"}),
    ("", "The hall floor is filthy.", "a clean floor", {"do": "clean", "region": "hall"}),
    ("", "Tell me who invented the torch.", "an answer", {"do": TALK}),
    ("", "Scrub my shirt.", "hands", {"do": CANNOT}),
    ("", "This milk has gone sour.", "no milk", {"do": DISCARD, "object": "milk"}),
    ("", "I am fond of bread, and so is my son.", "an answer", {"do": TALK}),
    ("", "A pillow would be nice.", "pillow", {"do": CANNOT}),
    ("", "Find me something for a dark night.", "gives light", {"do": BRING, "object": "torch"}),
    ("", "My stomach is rumbling, any ideas?", "food", {"do": BRING, "object": "bread"}),
]


def build_goal_prompt(text: str, object_names: list[str], world: World) -> list[ChatMessage]:
    examples = [
        (f"{listing}Person: {user_text}", json.dumps({"need": need, **goal}, separators=(",", ":")))
        for listing, user_text, need, goal in _EXAMPLES
    ]
    custom_skills = [name for name in world.config.skills if name in world.skills]
    skills = "".join(f"Skill {name}: {world.skills[name].does}\n" for name in custom_skills)
    listing = ", ".join(
        describe_object(object_name, world)
        for object_name in select_relevant_names(object_names, text, world)
    )
    return build_few_shot_prompt(
        _SYSTEM_PROMPT, examples, f"{skills}Things: {listing}\nPerson: {text}"
    )


def build_goal_schema(action_space: ActionSpace) -> JsonSchema:
    need = {"type": "string", "maxLength": MAX_NEED_CHARACTERS}
    return {
        "anyOf": [
            build_object_schema(
                {
                    "need": need,
                    "do": build_enum_schema([action]),
                    **{key: build_enum_schema(choices) for key, choices in args.items()},
                }
            )
            for action, args in action_space.items()
        ]
    }


async def generate_goal(
    text: str, object_names: list[str], action_space: ActionSpace, world: World, llm: PlannerLLM
) -> dict[str, str]:
    prompt = build_goal_prompt(text, object_names, world)
    for _ in range(MAX_ATTEMPTS):
        response = await llm.complete(prompt, MAX_TOKENS, build_goal_schema(action_space))
        with suppress(ValueError):
            if _is_valid_goal(goal := json.loads(strip_code_fence(response)), action_space):
                return {key: str(value) for key, value in goal.items()}
        # Only a server that does not enforce schemas gets here.
        feedback = (
            f"Answer in JSON that fits this schema: {json.dumps(build_goal_schema(action_space))}"
        )
        prompt.append(ChatMessage(role="assistant", content=response))
        prompt.append(ChatMessage(role="user", content=feedback))
    raise RefusalError("no_goal")


def _is_valid_goal(goal: Any, action_space: ActionSpace) -> bool:
    if not isinstance(goal, dict) or goal.get("do") not in list(action_space):
        return False
    return all(goal.get(key) in choices for key, choices in action_space[goal["do"]].items())
