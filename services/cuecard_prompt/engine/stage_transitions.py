"""Moves a run between stages and exercises, and runs a stage's tool call."""

from cuecard.messages.tools import ToolOutcome
from cuecard.schema.scenario import END_STAGE, Stage
from cuecard_prompt.engine import exercises
from cuecard_prompt.engine.errors import ScenarioError
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates.evaluator import (
    evaluate_condition,
    evaluate_template,
)

MAX_STAGE_TRANSITIONS = 200
MAX_RECENT_SAMPLES = 20


def resolve_stage(step: ScenarioStep) -> Stage | None:
    """Return the stage in progress, or None if there is none.

    At the start of a run, or if an edit removed or changed the stage, this enters a stage and
    returns None.
    """
    progress, stage = step.progress, step.stage
    if progress.finished or not step.scenario.stages:
        return None
    if stage is None:
        remaining_names = (
            candidate.name
            for candidate in step.scenario.stages
            if candidate.name not in progress.passed
        )
        enter_stage(step, next(remaining_names, END_STAGE))
    elif not is_stage_current(step, stage):
        enter_stage(step, stage.name)
    else:
        return stage
    return None


def is_stage_current(step: ScenarioStep, stage: Stage) -> bool:
    """Return whether the progress fits `stage`, which an edit may have changed."""
    progress = step.progress
    sampled_names = set(progress.drawn[-1] if progress.drawn else ())
    return set(stage.generate) == sampled_names and bool(stage.call) == bool(progress.call)


def enter_stage(step: ScenarioStep, name: str, *, is_early_exit: bool = False) -> None:
    progress = step.progress
    if is_early_exit:
        progress.last_answer = None
    for _ in range(MAX_STAGE_TRANSITIONS):
        if progress.stage and progress.stage not in progress.passed:
            progress.passed.append(progress.stage)
        progress.reset_stage()
        progress.stage = None if name == END_STAGE else name
        if (stage := step.stage) is None:
            progress.finished, progress.stopped = True, is_early_exit
            progress.last_answer = None
            return step.reply.add_line(step.scenario.ending, step.build_scope())
        if not (stage.has_question or stage.call):
            assign_variables(step, stage)
        step.reply.add_line(stage.say, step.build_scope())
        if stage.call:
            return _start_tool_call(step, stage)
        if not is_stage_complete(step, stage):
            return start_next_exercise(step, stage)
        name = select_next_stage(step, stage)
    raise ScenarioError("the stages form a cycle that never waits for input")


def is_stage_complete(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion | None = None
) -> bool:
    if stage.has_question and step.progress.turns < exercises.count_exercises(
        stage, step.build_scope()
    ):
        return False
    return stage.until is None or evaluate_condition(stage.until, step.build_scope(question))


def select_next_stage(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion | None = None
) -> str:
    scope = step.build_scope(question)
    targets = (
        branch.to
        for branch in stage.branches
        if branch.when is None or evaluate_condition(branch.when, scope)
    )
    return next(targets, step.scenario.get_next_stage_name(stage))


def start_next_exercise(step: ScenarioStep, stage: Stage) -> None:
    """Ask the next question, skipping any that violates the guard while others remain."""
    progress = step.progress
    progress.tries = progress.hints = 0
    progress.played = None
    for _ in range(MAX_RECENT_SAMPLES if stage.generate else len(stage.exercises)):
        if stage.generate:
            sample = exercises.generate_exercise(
                stage, step.build_scope(), step.reply.random, progress.drawn
            )
            progress.drawn = [*progress.drawn[-MAX_RECENT_SAMPLES:], sample]
        if not (question := step.question) or not any(
            map(step.context.guard.find_violation, question.wordings)
        ):
            break
        progress.turns += bool(stage.exercises)
        if stage.exercises and is_stage_complete(step, stage, question):
            return enter_stage(step, select_next_stage(step, stage, question))
    return step.ask_question()


def assign_variables(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion | None = None
) -> None:
    for name, template in stage.assign.items():
        step.progress.variables[name] = evaluate_template(template, step.build_scope(question))


def _start_tool_call(step: ScenarioStep, stage: Stage) -> None:
    assert stage.call
    step.progress.call = step.build_call(stage.call)
    if not step.reply.opening_lines:
        step.say_line("waiting")


def handle_tool_outcome(
    step: ScenarioStep, stage: Stage, outcome: ToolOutcome | None, *, should_reply: bool
) -> None:
    assert stage.call
    if outcome is None:
        if should_reply:
            step.say_line("waiting")
    elif outcome.status == "done":
        step.turn_variables["result"] = outcome.result
        if stage.save:
            step.progress.variables[stage.save] = outcome.result
        assign_variables(step, stage)
        enter_stage(step, select_next_stage(step, stage))
    # A canceled call may have run, so `on_failure` could repeat it.
    elif stage.call.on_failure and outcome.status != "cancelled":
        enter_stage(step, stage.call.on_failure, is_early_exit=True)
    else:
        step.say_line("failed")  # Skip the ending, which would imply success.
        step.progress.stop_run()
