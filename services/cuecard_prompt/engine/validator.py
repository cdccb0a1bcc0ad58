"""Statically validates a scenario that already conforms to the schema."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from random import Random
from typing import Any

from cuecard.schema.scenario import END_STAGE, Exercise, Scenario, Stage
from cuecard.schema.yaml_loader import DocumentError, DocumentPath
from cuecard_prompt.engine import exercises
from cuecard_prompt.engine.context import BUILTIN_VARIABLES, ScenarioContext
from cuecard_prompt.engine.errors import ScenarioError, UnknownNameError
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.templates import budget
from cuecard_prompt.engine.templates.evaluator import (
    condition_to_template,
    evaluate_template,
    find_variable_names,
)

CONDITION_KEYS = ("if", "where", "until")
SPOKEN_KEYS = ("greeting", "ending", "say", "otherwise", "ask", "hints", "lines")
LITERAL_KEYS = ("variables", "never_say", "phrases", "strip")
LITERAL_NESTED_KEYS = ("strip", "heard", "examples", "counterexamples")
KEYS_REQUIRING_QUESTION = (
    "expect",
    "choices",
    "answer",
    "hints",
    "generate",
    "attempts",
    "refuse",
    "count",
)

QUESTION_VARIABLES = ("answer", "choices")
TURN_VARIABLES = ("said", "given", "result")
QUESTION_WORDING_KEYS = ("ask", "choices", "answer", "exercises")
PRE_EXERCISE_KEYS = ("say", "count", "generate", "where", "call")
POST_ANSWER_LINE_NAMES = (
    *("right", "wrong", "missed", "answered", "unclear", "help", "thinking", "off_topic"),
    *("silence", "question", "skipped", "required", "too_late"),
)


@budget.limit_cost(budget.MAX_VALIDATION_UNITS)
def check_scenario(context: ScenarioContext, variables: dict[str, Any]) -> None:
    scenario = context.scenario
    for index, stage in enumerate(scenario.stages):
        _check_stage(scenario, stage, ("stages", index))
    _check_transitions(scenario)
    _check_templates(context, variables)
    for index, stage in enumerate(scenario.stages):
        _dry_run_stage(context, stage, ("stages", index), variables)


def _check_stage(scenario: Scenario, stage: Stage, path: DocumentPath) -> None:
    if stage.name == END_STAGE or scenario.find_stage(stage.name) is not stage:
        raise DocumentError((*path, "name"), f"the name '{stage.name}' is taken; choose another")
    if stage.call and (stage.has_question or stage.until):
        raise DocumentError((*path, "call"), "give the call a stage of its own")
    if stage.exercises and stage.generate:
        raise DocumentError((*path, "generate"), "use either 'exercises' or 'generate'")
    if stage.where and not stage.generate:
        raise DocumentError((*path, "where"), "this needs 'generate'")
    if stage.save and not (stage.has_question or stage.call):
        raise DocumentError((*path, "save"), "there is nothing to save; add 'ask' or 'call'")
    for key in KEYS_REQUIRING_QUESTION:
        if getattr(stage, key) and not stage.has_question:
            raise DocumentError((*path, key), "this needs a question; add 'ask'")


def _check_transitions(scenario: Scenario) -> None:
    stage_names = [stage.name for stage in scenario.stages]
    jumps: list[tuple[DocumentPath, str]] = [
        (("whenever", index, *keys), target)
        for index, rule in enumerate(scenario.whenever)
        for keys, target in (
            (("to",), rule.to),
            (("call", "on_failure"), rule.call and rule.call.on_failure),
        )
        if target
    ]
    transitions = {
        stage.name: list(_iterate_transitions(scenario, stage, ("stages", index)))
        for index, stage in enumerate(scenario.stages)
    }
    valid_targets = [*stage_names, END_STAGE]
    for path, target in chain(jumps, *transitions.values()):
        if target not in valid_targets:
            close_matches = difflib.get_close_matches(target, valid_targets, 1)
            suggestions = ", ".join(close_matches or [*stage_names[:20], END_STAGE])
            raise DocumentError(path, f"there is no stage '{target}'; try {suggestions}")

    reachable, frontier = {END_STAGE}, [*stage_names[:1], *(target for _, target in jumps)]
    while frontier:
        if (name := frontier.pop()) not in reachable:
            reachable.add(name)
            frontier += [target for _, target in transitions[name]]
    for index, name in enumerate(stage_names):
        if name not in reachable:
            cause = f"nothing leads to the stage '{name}'; name it in a 'next', or remove it"
            raise DocumentError(("stages", index, "name"), cause)

    can_wait_or_end = {END_STAGE} | {
        stage.name for stage in scenario.stages if stage.has_question or stage.call or stage.until
    }
    for _ in stage_names:
        can_wait_or_end |= {
            name
            for name in stage_names
            if any(destination in can_wait_or_end for _, destination in transitions[name])
        }
    for index, name in enumerate(stage_names):
        if name not in can_wait_or_end:
            cause = "the stages go round in a circle without waiting; add a question or 'until'"
            raise DocumentError(("stages", index, "next"), cause)


def _iterate_transitions(
    scenario: Scenario, stage: Stage, path: DocumentPath
) -> Iterator[tuple[DocumentPath, str]]:
    if stage.on_silence:
        yield (*path, "on_silence"), stage.on_silence
    if stage.call and stage.call.on_failure:
        yield (*path, "call", "on_failure"), stage.call.on_failure
    for index, branch in enumerate(stage.branches):
        if index and stage.branches[index - 1].when is None:
            raise DocumentError((*path, "next", index), "the branch above has no 'if'; put it last")
        yield (*path, "next", *([index] if isinstance(stage.next, list) else [])), branch.to
    if all(branch.when for branch in stage.branches):
        yield path, scenario.get_next_stage_name(stage)


def _check_templates(context: ScenarioContext, variables: dict[str, Any]) -> None:
    scenario = context.scenario
    assigned_names = [
        name for stage in scenario.stages for name in (stage.save, *stage.assign) if name
    ]
    exercise_names = [_get_exercise_variables(stage) for stage in scenario.stages]
    for name in chain(scenario.variables, assigned_names, *exercise_names):
        if name in BUILTIN_VARIABLES:
            strings = _iterate_strings(_dump_explicit_fields(scenario), ())
            paths = (path for path, _ in strings if name in path)
            raise DocumentError(next(paths, ()), f"'{name}' is built in; choose another name")
    global_names = {*BUILTIN_VARIABLES, *scenario.variables, *variables, *assigned_names, "device"}
    global_names -= {*QUESTION_VARIABLES, *TURN_VARIABLES}
    used_names: set[str] = set()
    initial_scope = context.build_scope(Progress())
    for path, template in iterate_templates(scenario):
        local_names = _get_local_variables(scenario, path)
        with _report_errors_at(path):
            names = find_variable_names(template)
            used_names |= names
            for name in sorted(names - global_names - local_names):
                if name in set().union(BUILTIN_VARIABLES, *exercise_names):
                    raise ScenarioError(f"'{name}' has no value here; keep it with 'save' or 'set'")
                raise UnknownNameError(name, global_names | local_names)
            varying_names = {*BUILTIN_VARIABLES, *assigned_names, *local_names} - {"user"}
            if not names & varying_names:  # The template's value is constant during a run.
                evaluate_template(template, initial_scope | variables)
        if "improvise" not in path and set(path) & set(SPOKEN_KEYS):
            _check_line_allowed(context, path, template)
    _check_unused_keys(scenario, used_names)


def iterate_templates(scenario: Scenario) -> Iterator[tuple[DocumentPath, str]]:
    """Yield the path and text of each template, with conditions written as templates."""
    for path, text in _iterate_strings(_dump_explicit_fields(scenario), ()):
        keys = [part for part in path if isinstance(part, str)]
        if keys[0] not in LITERAL_KEYS and not _is_literal_nested_key(keys):
            is_condition = keys[-1] in CONDITION_KEYS and "with" not in keys
            yield path, condition_to_template(text) if is_condition else text


def _is_literal_nested_key(keys: list[str]) -> bool:
    return len(keys) > 1 and keys[1] in LITERAL_NESTED_KEYS


def _get_local_variables(scenario: Scenario, path: DocumentPath) -> set[str]:
    """Return the variables that are in scope at `path` but not throughout the scenario."""
    if path[0] == "stages":
        stages, key = [scenario.stages[int(path[1])]], path[2]
        if key in ("generate", "where"):
            return {*TURN_VARIABLES, *stages[0].generate}
        has_question = stages[0].has_question and key not in PRE_EXERCISE_KEYS
    else:
        key, line_name = path[0], str(path[1]) if path[0] == "lines" else ""
        stages = [
            stage
            for stage in scenario.stages
            if line_name and _uses_scenario_line(stage, line_name)
        ]
        has_question = line_name in POST_ANSWER_LINE_NAMES
    exercise_names = [_get_exercise_variables(stage) for stage in stages]
    common_names = set.intersection(*exercise_names) if exercise_names else set()
    question_names = {*QUESTION_VARIABLES, *common_names} if has_question else set()
    # A question's wording must not depend on the turn.
    return question_names if key in QUESTION_WORDING_KEYS else question_names | set(TURN_VARIABLES)


def _uses_scenario_line(stage: Stage, line_name: str) -> bool:
    is_graded = stage.is_graded
    applies = {
        "right": is_graded,
        "wrong": is_graded,
        "missed": is_graded,
        "answered": not is_graded,
    }
    return (
        stage.has_question
        and applies.get(line_name, True)
        and getattr(stage.lines, line_name) is None
    )


def _check_unused_keys(scenario: Scenario, used_names: set[str]) -> None:
    """Reject a custom exercise key that no template reads, since it is probably a typo."""
    for index, stage in enumerate(scenario.stages):
        for exercise_index, exercise in enumerate(stage.exercises):
            for name in sorted(set(exercise.model_extra or ()) - used_names):
                close_matches = difflib.get_close_matches(name, Exercise.model_fields, 1)
                hint = "move it to the stage" if name in Stage.model_fields else "remove it"
                hint = f"did you mean '{close_matches[0]}'?" if close_matches else hint
                path = ("stages", index, "exercises", exercise_index, name)
                raise DocumentError(path, f"no template uses '{name}'; {hint}")


def _check_line_allowed(context: ScenarioContext, path: DocumentPath, text: str) -> None:
    literal_text = " ".join(part.rpartition("}}")[2] for part in text.split("{{"))
    if violation := context.guard.find_violation(literal_text):
        cause = "never_say forbids it" if violation == "never_say" else "the safety screen stops it"
        raise DocumentError(path, f"this line cannot be spoken: {cause}; reword one or the other")


def _dry_run_stage(
    context: ScenarioContext, stage: Stage, path: DocumentPath, variables: dict[str, Any]
) -> None:
    """Render each question of `stage`, unless it depends on a variable assigned at run time."""
    if not stage.has_question:
        return
    assigned_names = {
        name
        for other_stage in context.scenario.stages
        for name in (other_stage.save, *other_stage.assign)
    }
    scope = context.build_scope(Progress(variables=variables))
    scope = {name: value for name, value in scope.items() if name not in assigned_names}
    with suppress(UnknownNameError):
        with _report_errors_at((*path, "count"), UnknownNameError):
            exercises.count_exercises(stage, scope)
        with _report_errors_at((*path, "generate"), UnknownNameError):
            scope |= exercises.generate_exercise(stage, scope, Random(0), [])
        for index, exercise in enumerate(stage.exercises or [Exercise()]):
            exercise_path = (*path, "exercises", index) if stage.exercises else path
            for name in sorted(
                _get_exercise_variables(stage) - {*scope, *(exercise.model_extra or ())}
            ):
                raise DocumentError(
                    exercise_path, f"other exercises have '{name}', so this one needs it too"
                )
            with _report_errors_at(exercise_path, UnknownNameError):
                exercises.render_question(
                    context.scenario, stage, exercise, scope, context.language
                )


def _get_exercise_variables(stage: Stage) -> set[str]:
    return {
        *stage.generate,
        *(name for exercise in stage.exercises for name in exercise.model_extra or ()),
    }


def _dump_explicit_fields(scenario: Scenario) -> dict[str, Any]:
    return scenario.model_dump(exclude_defaults=True)


def _iterate_strings(value: Any, path: DocumentPath) -> Iterator[tuple[DocumentPath, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _iterate_strings(item, (*path, key))
    else:
        yield path, value if isinstance(value, str) else ""


@contextmanager
def _report_errors_at(path: DocumentPath, *reraised_types: type[Exception]) -> Iterator[None]:
    try:
        yield
    except reraised_types:
        raise
    except ScenarioError as error:
        raise DocumentError(path, str(error)) from None
