"""Selects or generates a stage's exercises, and renders the question of each."""

import re
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Any

from cuecard.language.answer_parser import AnswerValue, parse_answer
from cuecard.language.answer_tagger import AnswerExpectation, normalize_words
from cuecard.language.answers.number_reader import count_decimal_places, is_rounding
from cuecard.schema.base import ensure_list
from cuecard.schema.scenario import Exercise, Scenario, Stage
from cuecard_prompt.engine.errors import ScenarioError
from cuecard_prompt.engine.templates import budget, values
from cuecard_prompt.engine.templates.evaluator import (
    Scope,
    evaluate_condition,
    evaluate_template,
    render_template,
)

MAX_SAMPLE_ATTEMPTS = 1000
MAX_UNIQUE_SAMPLE_ATTEMPTS = 100
MIN_APPROXIMATION_PLACES = 3
MAX_APPROXIMATED_DENOMINATOR = 12
_RANGE_PATTERN = re.compile(r"(-?\d{1,15}) to (-?\d{1,15})")


@dataclass(frozen=True)
class RenderedQuestion:
    """An exercise's question with its templates evaluated, except for the hints."""

    wordings: list[str]
    expectation: AnswerExpectation
    correct_answers: list[AnswerValue]
    """The list is empty if any answer is accepted."""
    hints: list[str]
    variables: dict[str, Any]
    """The exercise's template variables, including `answer` and `choices`."""


def count_exercises(stage: Stage, scope: Scope) -> int:
    if stage.count is None:
        return len(stage.exercises) or 1
    return values.to_integer(evaluate_template(stage.count, scope))


def generate_exercise(
    stage: Stage, scope: Scope, random: Random, recent_samples: list[Any]
) -> dict[str, Any]:
    for attempt in range(MAX_SAMPLE_ATTEMPTS):
        sample: dict[str, Any] = {}
        for name, source in stage.generate.items():
            sample[name] = _sample_value(source, {**scope, **sample}, random)
        is_unique = sample not in recent_samples or attempt >= MAX_UNIQUE_SAMPLE_ATTEMPTS
        if is_unique and (
            stage.where is None or evaluate_condition(stage.where, {**scope, **sample})
        ):
            return sample
    raise ScenarioError(
        f"none of {MAX_SAMPLE_ATTEMPTS} generated exercises met 'where'; widen the ranges"
    )


def select_exercise(stage: Stage, index: int, seed: str) -> Exercise:
    ordered_exercises = list(stage.exercises) or [Exercise()]
    if stage.shuffle:
        Random(f"{seed}:{stage.name}").shuffle(ordered_exercises)
    return ordered_exercises[index % len(ordered_exercises)]


def render_question(
    scenario: Scenario, stage: Stage, exercise: Exercise, scope: Scope, language: str
) -> RenderedQuestion:
    variables = dict(exercise.model_extra or {})
    choices = _render_choices(exercise.choices or stage.choices, {**scope, **variables})
    variables["choices"] = list(choices)
    answers = [
        values.to_text(answer)
        for template in ensure_list(exercise.answer or stage.answer)
        for answer in values.to_list(evaluate_template(template, {**scope, **variables}))
    ]
    variables["answer"] = answers[0] if answers else ""
    wordings = [
        render_template(template, {**scope, **variables})
        for template in ensure_list(exercise.ask or stage.ask)
    ]
    if not any(wordings):
        raise ScenarioError("there is no question; add 'ask'")
    kind = stage.expect or ("choice" if choices else "text")
    if kind == "choice" and not choices:
        raise ScenarioError("'expect: choice' needs 'choices'")
    if kind == "text" and answers:
        raise ScenarioError("free text has no right answer; add 'expect: word', or another kind")
    expectation = AnswerExpectation(
        kind=kind,
        language=language,
        question=wordings[0],
        choices={answer: [] for answer in answers} if kind == "word" else choices,
        phrases=scenario.phrases,
    )
    correct_answers = [_parse_correct_answer(answer, expectation) for answer in answers]
    correct_answers += _list_recurring_fractions(correct_answers)
    _check_distinct_choices(choices, language)
    return RenderedQuestion(
        wordings,
        expectation,
        correct_answers,
        ensure_list(exercise.hints or stage.hints),
        variables,
    )


def _sample_value(source: str | list[str], scope: Scope, random: Random) -> Any:
    value = evaluate_template(source, scope)
    budget.charge_cost(budget.NODE_COST_UNITS + len(source))
    if isinstance(value, list):
        if not value:
            raise ScenarioError("a list in 'generate' is empty")
        return random.choice(value)
    if not (bounds := _RANGE_PATTERN.fullmatch(values.to_text(value))):
        if isinstance(source, str) and (
            "{" not in source or "}} to " in source or " to {" in source
        ):
            raise ScenarioError("give a range of whole numbers such as '2 to 9', or a list")
        return value
    low, high = map(int, bounds.groups())
    if low > high:
        raise ScenarioError(f"the range {low} to {high} is empty")
    return random.randint(low, high)


def _render_choices(
    source: str | list[str] | dict[str, list[str]] | None, scope: Scope
) -> dict[str, Any]:
    if isinstance(source, dict):
        return {render_template(choice, scope): synonyms for choice, synonyms in source.items()}
    choices = evaluate_template(source or [], scope)
    if not isinstance(choices, list):
        raise ScenarioError("'choices' is a list, such as [tea, coffee]")
    return {values.to_text(choice): [] for choice in choices}


def _parse_correct_answer(answer: str, expectation: AnswerExpectation) -> AnswerValue:
    """Parse the correct `answer` as if the user had spoken it."""
    if expectation.kind == "number" and (number := values.to_number_or_none(answer)) is not None:
        return number
    if expectation.kind == "yes_no" and answer.lower() in ("yes", "no"):
        return answer.lower()
    if answer in expectation.choices:
        return answer
    kind, value = parse_answer(answer, expectation.model_copy(update={"question": ""}), [answer])
    if kind != "answer":
        expected = {"number": "a number", "yes_no": "yes or no"}.get(expectation.kind)
        raise ScenarioError(f"the answer is not {expected or 'one of the choices'}")
    return value


def _list_recurring_fractions(answers: list[AnswerValue]) -> list[AnswerValue]:
    """Return the fractions that decimal `answers` approximate, such as 1/3 for 0.333.

    As correct answers, they are both accepted from the user and kept from the LLM.
    """
    return [
        fraction
        for answer in answers
        if isinstance(answer, Fraction)
        and (count_decimal_places(answer) or 0) >= MIN_APPROXIMATION_PLACES
        if is_rounding(answer, fraction := answer.limit_denominator(MAX_APPROXIMATED_DENOMINATOR))
    ]


def _check_distinct_choices(choices: dict[str, list[str]], language: str) -> None:
    keys = [normalize_words(choice, language) for choice in choices]
    if len(set(keys)) < len(keys) or () in keys:
        raise ScenarioError("each choice needs words of its own, whatever their case and accents")
