"""Executes one scenario step, by dispatching its input to the handler for the current stage."""

from dataclasses import dataclass, replace

from cuecard.messages.tools import ToolOutcome
from cuecard.schema.scenario import Line, Stage
from cuecard_prompt.engine import rules, stopping
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.intents import Intents, MeaningMatch
from cuecard_prompt.engine.question_input import QuestionInput, read_input
from cuecard_prompt.engine.questions import find_refusal, handle_correction, handle_question_turn
from cuecard_prompt.engine.rules import RuleCall
from cuecard_prompt.engine.stage_transitions import (
    enter_stage,
    handle_tool_outcome,
    is_stage_complete,
    is_stage_current,
    resolve_stage,
    select_next_stage,
)
from cuecard_prompt.engine.step import MAX_REPROMPTS, ScenarioStep


@dataclass(frozen=True)
class StepInput:
    """The events that one step responds to."""

    user_text: str | None
    intents: Intents
    opening: Line | None
    is_silence: bool
    outcome: ToolOutcome | None
    """The outcome of the stage's call, or else of `rule_call`."""
    rule_call: RuleCall | None


def execute_step(step: ScenarioStep, step_input: StepInput) -> RuleCall | None:
    """Execute `step`, and return the tool call that a rule has started, if any."""
    progress, user_text = step.progress, step_input.user_text
    step.turn_variables["said"] = user_text or ""
    step.reply.add_line(step_input.opening, step.build_scope())
    if progress.started_at is None:
        progress.started_at = step.now
    if user_text:
        progress.silences = 0
    rule_call = _dispatch_input(step, step_input)
    progress.steps += 1
    progress.faults, progress.updated_at = 0, step.now
    return rule_call


def _dispatch_input(step: ScenarioStep, step_input: StepInput) -> RuleCall | None:
    progress, user_text, intents = step.progress, step_input.user_text, step_input.intents
    was_confirming_stop, progress.is_confirming_stop = progress.is_confirming_stop, False
    rule_call, outcome = step_input.rule_call, step_input.outcome
    if rule_call and outcome and (target := rules.finish_rule(step, rule_call, outcome)):
        enter_stage(step, target, is_early_exit=True)
        return None
    if not user_text:
        _continue_stage(step, step_input, None)
        return None
    if was_confirming_stop and stopping.handle_confirmation(step, user_text, intents.meaning):
        return None
    stage, user_input = step.stage, None
    if stage and is_stage_current(step, stage) and (question := step.question):
        user_input = _read_question_input(step, stage, question, user_text, intents.meaning)
    if rule := rules.select_rule(step, user_text, intents, user_input):
        has_pending_call = bool(progress.call or (rule_call and not outcome))
        return rules.start_rule(step, rule, has_pending_call=has_pending_call)
    if match := stopping.find_stop_request(step, user_input, intents.meaning):
        stopping.handle_stop_request(step, match, user_input)
    elif user_input and user_input.kind == "correction":
        step.intent = user_input.build_trace()
        is_certain = bool(user_input.match and user_input.match.is_certain)
        handle_correction(step, user_text, is_certain=is_certain)
    else:
        _continue_stage(step, step_input, user_input)
    return None


def _read_question_input(
    step: ScenarioStep,
    stage: Stage,
    question: RenderedQuestion,
    user_text: str,
    match: MeaningMatch | None,
) -> QuestionInput:
    """Read `user_text`, preferring even an uncertain `match` to free text that is refused."""
    user_input = read_input(user_text, stage, question, step.progress, match)
    is_free_answer = user_input.kind == "answer" and user_input.is_free_text
    if match and is_free_answer and find_refusal(step, stage, question, user_input.value):
        match = replace(match, is_certain=True)
        return read_input(user_text, stage, question, step.progress, match)
    return user_input


def _continue_stage(
    step: ScenarioStep, step_input: StepInput, user_input: QuestionInput | None
) -> None:
    user_text, is_silence = step_input.user_text, step_input.is_silence
    if (stage := resolve_stage(step)) is None:
        if user_text and not step.asked_text and not step.progress.call:
            step.reply.request_free_reply()
        elif is_silence and not step.scenario.stages:
            _handle_silence(step, None)
    elif stage.call:
        should_reply = bool(user_text) or is_silence
        handle_tool_outcome(step, stage, step_input.outcome, should_reply=should_reply)
    elif is_silence:
        _handle_silence(step, stage)
    elif question := step.question:
        handle_question_turn(step, stage, question, user_input)
    else:
        _handle_free_turn(step, stage, user_text)


def _handle_free_turn(step: ScenarioStep, stage: Stage, user_text: str | None) -> None:
    step.progress.turns += bool(user_text)
    if user_text:
        step.progress.last_answer = None
        step.reply.request_free_reply()
    if is_stage_complete(step, stage):
        enter_stage(step, select_next_stage(step, stage))


def _handle_silence(step: ScenarioStep, stage: Stage | None) -> None:
    step.verdict = "silence"
    step.progress.silences += 1
    if step.progress.silences <= MAX_REPROMPTS:
        step.say_line("silence", step.question)
        step.ask_question()
    elif stage and stage.on_silence:
        enter_stage(step, stage.on_silence, is_early_exit=True)
