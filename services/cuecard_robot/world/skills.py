"""Skills with STRIPS-style preconditions and effects, over facts such as "hand empty"."""

import json
import re
from collections.abc import Mapping
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, StringConstraints

from cuecard.schema.base import (
    LIST_TAG,
    SCALAR_TAG,
    Name,
    Phrase,
    Phrases,
    StrictModel,
    build_shape_discriminator,
)

Facts = frozenset[str]
ROBOT_AT_PREFIX = "robot at "
HERE = "here"
NO_PLACE = "no named place"
GO_TO, CLEAN = NAVIGATION_SKILLS = ("go_to", "clean")
"""The navigator executes these skills."""

ArgumentType = Annotated[
    Annotated[Literal["object", "place", "region", "container"], SCALAR_TAG]
    | Annotated[list[Phrase], Field(min_length=1, max_length=50), LIST_TAG],
    build_shape_discriminator("object, place, region, container, or a list of words"),
]


class RosAction(StrictModel):
    """The ROS action that implements a skill."""

    action: Phrase
    """The action's name, such as `/gripper/pick`."""
    type: Phrase
    """The action's type, such as `my_robot/action/Pick`."""
    goal: dict[str, JsonValue] = {}
    """The goal message. A string that is exactly `{argument}` is replaced by that argument."""

    @property
    def placeholders(self) -> set[str]:
        return set(re.findall(r'(?<!\\)"\{(\w+)\}"', json.dumps(self.goal)))

    def build_goal(self, args: Mapping[str, str]) -> Any:
        substitutions = {f"{{{name}}}": value for name, value in args.items()}

        def substitute_arguments(value: JsonValue) -> JsonValue:
            if isinstance(value, dict):
                return {key: substitute_arguments(child) for key, child in value.items()}
            if isinstance(value, list):
                return list(map(substitute_arguments, value))
            return substitutions.get(value, value) if isinstance(value, str) else value

        return substitute_arguments(self.goal)


class Skill(StrictModel):
    """An action that a plan can use. To override a built-in skill, give only what differs."""

    does: Phrase | None = None
    """A description that follows "I will", such as `water the {plant}`."""
    arguments: dict[Name, ArgumentType] = Field({}, max_length=4)
    needs: Phrases = []
    """Preconditions: facts that must be true, or false after `not`.

    `{here}` is the robot's place.
    """
    effects: Phrases = []
    """Facts that the skill makes true, or false after `not`."""
    python: Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")] | None = None
    """`module:function`. It gets the arguments by name, may be async, and fails by raising."""
    ros: RosAction | None = None
    seconds: float = Field(60, gt=0, le=3600)
    """The timeout of a Python or ROS skill."""

    @property
    def placeholders(self) -> set[str]:
        """The names between braces in `does`, `needs` and `effects`."""
        templates = [self.does or "", *self.needs, *self.effects]
        parts = (part for template in templates for part in Formatter().parse(template))
        return {
            f"{name}{spec}{conversion or ''}"
            for _, name, spec, conversion in parts
            if name is not None
        }

    def describe_action(self, args: Mapping[str, str]) -> str:
        return (self.does or "").format_map({**args, HERE: HERE})

    def find_unmet_preconditions(self, args: Mapping[str, str], facts: Facts) -> list[str]:
        preconditions = _format_templates(self.needs, args, facts)
        return [
            precondition for precondition in preconditions if not is_satisfied(precondition, facts)
        ]

    def apply_effects(self, args: Mapping[str, str], facts: Facts) -> Facts:
        effects = _format_templates(self.effects, args, facts)
        deleted_facts = {
            effect.removeprefix("not ") for effect in effects if effect.startswith("not ")
        }
        return facts - deleted_facts | {
            effect for effect in effects if not effect.startswith("not ")
        }


def is_satisfied(condition: str, facts: Facts) -> bool:
    return (condition.removeprefix("not ") in facts) != condition.startswith("not ")


def get_robot_place(facts: Facts) -> str:
    return next(
        (fact.removeprefix(ROBOT_AT_PREFIX) for fact in facts if fact.startswith(ROBOT_AT_PREFIX)),
        NO_PLACE,
    )


def clear_robot_place(facts: Facts) -> Facts:
    """Return `facts` with the robot at no named place."""
    return facts - {ROBOT_AT_PREFIX + get_robot_place(facts)} | {ROBOT_AT_PREFIX + NO_PLACE}


def _format_templates(templates: list[str], args: Mapping[str, str], facts: Facts) -> list[str]:
    values = {**args, HERE: get_robot_place(facts)}
    return [template.format_map(values) for template in templates]


BUILTIN_SKILLS = {
    GO_TO: Skill(
        does="go to the {place}",
        arguments={"place": "place"},
        effects=["not robot at {here}", "robot at {place}"],
    ),
    CLEAN: Skill(
        does="clean the {region}",
        arguments={"region": "region"},
        effects=["not robot at {here}", ROBOT_AT_PREFIX + NO_PLACE, "{region} cleaned"],
    ),
    "pick": Skill(
        does="pick up the {object}",
        arguments={"object": "object"},
        needs=["{object} at {here}", "hand empty", "not {here} closed"],
        effects=["not {object} at {here}", "not hand empty", "holding {object}"],
    ),
    "put_down": Skill(
        does="put down the {object}",
        arguments={"object": "object"},
        needs=["holding {object}", "not {here} closed", f"not {ROBOT_AT_PREFIX}{NO_PLACE}"],
        effects=["not holding {object}", "hand empty", "{object} at {here}"],
    ),
    "open": Skill(
        does="open the {container}",
        arguments={"container": "container"},
        needs=["robot at {container}", "{container} closed"],
        effects=["not {container} closed"],
    ),
    "close": Skill(
        does="close the {container}",
        arguments={"container": "container"},
        needs=["robot at {container}", "not {container} closed"],
        effects=["{container} closed"],
    ),
}
