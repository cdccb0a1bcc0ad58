"""Runs a Python plan in pydantic-monty against a copy of the facts, and records its steps."""

import builtins
import re
from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature
from itertools import starmap
from keyword import iskeyword
from typing import Any, NoReturn

from pydantic_monty import CollectString, Monty, MontyError, MontyTypingError, ResourceLimits

from cuecard.errors import InvalidArgumentError, RequestError
from cuecard.messages.robot import Plan, PlanStep
from cuecard.schema.letter_case import match_case
from cuecard_robot.planning.backward_search import Goal, find_steps
from cuecard_robot.planning.validator import (
    MAX_PLAN_STEPS,
    WorldState,
    apply_step,
    strip_code_fence,
)
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import ArgumentType, is_satisfied

EXECUTION_TIMEOUT_SECONDS = 1
MAX_MEMORY_BYTES = 32 << 20
MAX_CALLS = 1000
MAX_RECURSION_DEPTH = 100
MAX_PRINTED_BYTES = 10_000
WORKER_TIMEOUT_SECONDS = 20
_LIMITS = ResourceLimits(
    max_feed_duration_secs=EXECUTION_TIMEOUT_SECONDS,
    max_memory=MAX_MEMORY_BYTES,
    max_suspensions=2 * MAX_CALLS,
    max_recursion_depth=MAX_RECURSION_DEPTH,
    max_total_sleep_secs=0,
)
_STRING_LITERAL = re.compile(r"""(["'])(\w(?:[\w -]*\w)?)\1""")
HELPER_SIGNATURES = {
    "move": "(object: Object, place: Place) -> None",
    "avoid": "(region: Region) -> None",
    "objects": "() -> list[Object]",
    "objects_at": "(place: Place) -> list[Object]",
    "place_of": "(object: Object) -> Place",
    "is_a": "(object: Object, word: str) -> bool",
    "holds": "(fact: str) -> bool",
}


def build_signatures(world: World) -> dict[str, str]:
    """Return the signatures that a plan may call. A custom skill shadows a same-named helper."""

    def format_parameter(name: str, argument_type: ArgumentType) -> str:
        is_literal = isinstance(argument_type, list)
        annotation = f"Literal{argument_type}" if is_literal else str(argument_type).title()
        return f"{_escape_keyword(name)}: {annotation}"

    return HELPER_SIGNATURES | {
        _escape_keyword(
            name
        ): f"({', '.join(starmap(format_parameter, skill.arguments.items()))}) -> None"
        for name, skill in world.skills.items()
    }


def run_plan_code(code: str, world_state: WorldState) -> Plan:
    """Return the plan that `code` produces. This blocks for up to a few seconds."""
    host = _Host(world_state)
    functions = host.build_functions()
    try:
        with (
            Monty(max_processes=1, request_timeout=WORKER_TIMEOUT_SECONDS) as pool,
            pool.checkout(
                script_name="plan.py",
                limits=_LIMITS,
                type_check=True,
                type_check_stubs=_build_type_stubs(world_state.world),
                type_check_format="concise",
            ) as session,
        ):
            session.feed_run(
                _match_name_case(strip_code_fence(code), world_state.world),
                # A lookup comes after the builtins, which would hide a skill such as `open`.
                inputs={name: functions[name] for name in functions.keys() & dir(builtins)},
                external_lookup=functions,
                print_callback=CollectString(MAX_PRINTED_BYTES),
                os=host.deny_os_access,
            )
    except MontyTypingError as error:
        first_line = error.display().partition("\n")[0][:300]
        raise InvalidArgumentError(f"The code does not type-check: {first_line}") from None
    except MontyError as error:
        host.record_error(f"The code failed: {str(error)[:300]}")
    if host.error_message:
        raise InvalidArgumentError(host.error_message)
    return Plan(steps=host.steps, avoid=host.avoided_regions)


def _match_name_case(code: str, world: World) -> str:
    """Match the case of string literals to names in `world`, as the type check requires."""
    argument_types = [
        argument_type
        for skill in world.skills.values()
        for argument_type in skill.arguments.values()
    ]
    names = [name for argument_type in argument_types for name in world.get_choices(argument_type)]
    return _STRING_LITERAL.sub(
        lambda match: f"{match[1]}{match_case(match[2], names)}{match[1]}", code
    )


def _build_type_stubs(world: World) -> str:
    argument_types: list[ArgumentType] = ["object", "place", "region", "container"]
    lines = ["from typing import Literal, Never"]
    for argument_type in argument_types:
        names = world.get_choices(argument_type)
        lines.append(f"{str(argument_type).title()} = {f'Literal{names}' if names else 'Never'}")
    return "\n".join(
        lines
        + [f"def {name}{signature}: ..." for name, signature in build_signatures(world).items()]
    )


def _escape_keyword(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name


class _Host:
    """Implements the functions that a plan calls. `getattr` finds each helper as `_<name>`."""

    def __init__(self, world_state: WorldState) -> None:
        self.steps: list[PlanStep] = []
        self.avoided_regions: list[str] = []
        self.error_message: str | None = None
        """The first error. It is stored because the plan's code can catch the exception."""
        self._state = world_state
        self._call_count = 0

    def build_functions(self) -> dict[str, Callable[..., Any]]:
        helpers = {name: getattr(self, f"_{name}") for name in HELPER_SIGNATURES}
        skills = {
            _escape_keyword(name): self._build_skill_function(name)
            for name in self._state.world.skills
        }
        return {
            name: self._wrap_function(name, function)
            for name, function in (helpers | skills).items()
        }

    def record_error(self, message: str) -> None:
        self.error_message = self.error_message or message

    def deny_os_access(self, *_: object, **__: object) -> NoReturn:
        self.record_error("The code may not use files, the environment or the clock.")
        raise PermissionError(self.error_message)

    def _wrap_function(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: object, **kwargs: object) -> Any:
            self._call_count += 1
            if self._call_count > MAX_CALLS:
                self.record_error(f"The code makes more than {MAX_CALLS} calls.")
            if not self.error_message:
                try:
                    return function(
                        *map(str, args), **{key: str(value) for key, value in kwargs.items()}
                    )
                except (RequestError, TypeError) as error:
                    self.error_message = str(error)
            raise RuntimeError(self.error_message)

        call.__name__ = name  # The sandbox calls an input function by this name.
        return call

    def _build_skill_function(self, name: str) -> Callable[..., None]:
        keys = self._state.world.skills[name].arguments
        signature = Signature(
            [Parameter(_escape_keyword(key), Parameter.POSITIONAL_OR_KEYWORD) for key in keys]
        )

        def call_skill(*args: str, **kwargs: str) -> None:
            values = signature.bind(*args, **kwargs).args
            self._append_step(PlanStep(skill=name, args=dict(zip(keys, values, strict=True))))

        return call_skill

    def _append_step(self, step: PlanStep) -> None:
        if len(self.steps) == MAX_PLAN_STEPS:
            raise InvalidArgumentError(f"The code takes more than {MAX_PLAN_STEPS} steps.")
        self._state = replace(
            self._state, facts=apply_step(step, self._state.facts, self._state.world)
        )
        self.steps.append(step)

    def _move(self, object: str, place: str) -> None:  # noqa: A002
        if place not in self._state.world.config.places:
            raise InvalidArgumentError(f"Unknown place for move: '{place[:50]}'.")
        goal = Goal(PlanStep(skill="put_down", args={"object": object}), place)
        for step in find_steps([goal], self._state.facts, self._state.world):
            self._append_step(step)

    def _avoid(self, region: str) -> None:
        self.avoided_regions = [*dict.fromkeys([*self.avoided_regions, region])]

    def _objects(self) -> list[str]:
        return self._state.world.get_choices("object")

    def _objects_at(self, place: str) -> list[str]:
        return [name for name in self._objects() if self._holds(f"{name} at {place}")]

    def _place_of(self, object: str) -> str:  # noqa: A002
        if place := self._state.get_object_place(object):
            return place
        raise InvalidArgumentError(f"place_of: '{object[:50]}' is held or does not exist.")

    def _is_a(self, object: str, word: str) -> bool:  # noqa: A002
        world_object = self._state.world.config.objects.get(object)
        return world_object is not None and word in (
            object,
            *object.split(),
            *world_object.also,
            *world_object.about,
        )

    def _holds(self, fact: str) -> bool:
        return is_satisfied(fact, self._state.facts)
