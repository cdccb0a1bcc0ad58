"""Finds mistakes that would fail a turn only when a conversation reaches them.

These checks apply when a scenario is checked or stored. One that is already in use still loads,
since most of its turns may work.
"""

import difflib
from contextlib import suppress
from random import Random
from typing import Any

from cuecard.language.answer_parser import parse_answer
from cuecard.schema.scenario import Exercise, Stage
from cuecard.schema.yaml_loader import DocumentError, DocumentPath
from cuecard_prompt.engine import exercises
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.errors import ScenarioError, UnknownNameError
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.templates import budget
from cuecard_prompt.engine.templates.evaluator import find_field_accesses
from cuecard_prompt.engine.validator import iterate_templates


@budget.limit_cost(budget.MAX_VALIDATION_UNITS)
def lint_scenario(context: ScenarioContext) -> None:
    """Raise `FaultError` for the first mistake."""
    scenario, scope = context.scenario, context.build_scope(Progress())
    assigned_names = {name for stage in scenario.stages for name in (stage.save, *stage.assign)}
    assigned_names |= {name for stage in scenario.stages for name in stage.generate}
    # Only a tool's result, or a value derived from one, has fields that are unknown until it runs.
    known_scope = {
        name: value for name, value in scope.items() if name not in {*assigned_names, "result"}
    }
    for path, template in iterate_templates(scenario):
        for name, field in find_field_accesses(template):
            if name in known_scope:
                _check_field(path, name, known_scope[name], field)
    for index, stage in enumerate(scenario.stages):
        if stage.has_question:
            _check_answers(context, stage, ("stages", index), known_scope)


def _check_field(path: DocumentPath, name: str, value: Any, field: str) -> None:
    fields = list(value) if isinstance(value, dict) else []
    if field not in fields:
        close_matches = difflib.get_close_matches(field, fields, 1)
        hint = (
            f"did you mean '{close_matches[0]}'?"
            if close_matches
            else f"it has {', '.join(fields) or 'none'}"
        )
        raise DocumentError(path, f"'{name}' has no field '{field[:70]}'; {hint}")


def _check_answers(
    context: ScenarioContext, stage: Stage, path: DocumentPath, scope: dict[str, Any]
) -> None:
    """Check the answers but not the wording, which may use a variable that has no value yet."""
    with suppress(UnknownNameError):
        scope = scope | exercises.generate_exercise(stage, scope, Random(0), [])
    for index, exercise in enumerate(stage.exercises or [Exercise()]):
        exercise_path = (*path, "exercises", index) if stage.exercises else path
        has_answer = exercise.answer or (stage.answer and not stage.exercises)
        try:
            placeholder_exercise = exercise.model_copy(update={"ask": "?"})
            question = exercises.render_question(
                context.scenario, stage, placeholder_exercise, scope, context.language
            )
            if (
                stage.expect in ("word", "number")
                and question.variables["choices"]
                and question.correct_answers
            ):
                _check_among_choices(question)
        except UnknownNameError:
            continue
        except ScenarioError as error:
            raise DocumentError(
                (*exercise_path, "answer") if has_answer else exercise_path, str(error)
            ) from None


def _check_among_choices(question: exercises.RenderedQuestion) -> None:
    choice_values = (
        parse_answer(choice, question.expectation).value for choice in question.variables["choices"]
    )
    if not any(value in question.correct_answers for value in choice_values):
        raise ScenarioError("the answer is not one of the choices")
