"""Responds to an utterance while a question is open: grades an answer, or gives a hint."""

from cuecard.language.answer_parser import AnswerValue
from cuecard.messages.cues import TurnVerdict
from cuecard.schema.scenario import AnswerRejectionRule, Stage
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.question_input import QuestionInput, parse_input
from cuecard_prompt.engine.stage_transitions import (
    assign_variables,
    enter_stage,
    is_stage_complete,
    resolve_stage,
    select_next_stage,
    start_next_exercise,
)
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates.evaluator import (
    condition_to_template,
    evaluate_condition,
    find_variable_names,
    render_template,
)
from cuecard_prompt.engine.templates.values import to_json_value


def handle_question_turn(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion, user_input: QuestionInput | None
) -> None:
    progress = step.progress
    if progress.played != question.wordings[0]:
        step.ask_question()
        return
    if user_input is None:
        return
    step.intent = user_input.build_trace()
    kind = user_input.kind
    assert kind != "stop"
    if kind == "answer":
        _grade_answer(step, stage, question, user_input.value)
    elif kind == "skip":
        _skip_exercise(step, stage, question)
    else:
        step.verdict = kind
        if kind != "repeat":
            step.say_line(kind, question)
        if kind == "help":
            _add_hint(step, question)
        if kind != "thinking":
            step.ask_question()


def handle_correction(step: ScenarioStep, user_text: str, *, is_certain: bool) -> None:
    """Reopen the previous question, unless its answer has been graded or sent to a tool."""
    progress, step.verdict = step.progress, "correction"
    last_answer = progress.last_answer
    if not (last_answer and step.scenario.find_stage(last_answer.stage)):
        step.say_line("too_late", step.question)
        step.ask_question()
        return
    progress.undo_last_answer()
    step.say_line("correction")
    if not ((stage := resolve_stage(step)) and (question := step.question)):
        return
    user_input = parse_input(user_text, stage, question)
    # In "no, I meant…", the first word is not the new answer to a yes or no question.
    has_value = user_input.kind == "answer" and question.expectation.kind in ("number", "choice")
    if is_certain and has_value:
        _grade_answer(step, stage, question, user_input.value)
    else:
        step.ask_question()


def find_refusal(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion, answer: AnswerValue
) -> AnswerRejectionRule | None:
    scope = step.build_scope(question) | {"given": to_json_value(answer)}
    return next((rule for rule in stage.refuse if evaluate_condition(rule.when, scope)), None)


def _skip_exercise(step: ScenarioStep, stage: Stage, question: RenderedQuestion) -> None:
    if not _is_skippable(stage, question):
        step.verdict = "help"
        step.say_line("required", question)
        _add_hint(step, question)
        step.ask_question()
        return
    step.verdict, step.progress.last_answer = "skipped", None
    if question.correct_answers:
        _increment_score(step, "missed")
    step.say_line("skipped", question)
    _advance_exercise(step, stage, question)


def _is_skippable(stage: Stage, question: RenderedQuestion) -> bool:
    """Return whether the stage may move on without an answer, which nothing later may need."""
    if stage.skippable is not None:
        return stage.skippable
    conditions = filter(None, (stage.until, *(branch.when for branch in stage.branches)))
    needs_answer = any(
        find_variable_names(condition_to_template(condition)) & {"given", "said"}
        for condition in conditions
    )
    if question.correct_answers:
        return stage.attempts is not None and not (needs_answer or stage.save)
    return not (needs_answer or stage.save or stage.assign or stage.refuse)


def _grade_answer(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion, answer: AnswerValue
) -> None:
    progress = step.progress
    progress.last_answer = None
    step.turn_variables["given"] = to_json_value(answer)
    refusal = find_refusal(step, stage, question, answer)
    is_wrong = bool(question.correct_answers) and answer not in question.correct_answers
    if question.correct_answers and not refusal:
        _increment_score(step, "attempts")
        progress.tries += is_wrong

    if refusal:
        step.verdict = "refused"
        step.reply.add_line(
            refusal.say, step.build_scope(question), step.context.get_default_line("unclear")
        )
        step.ask_question()
    elif is_wrong and (stage.attempts is None or progress.tries < stage.attempts):
        step.verdict = "wrong"
        step.say_line("wrong", question)
        if progress.tries >= stage.hints_after:
            _add_hint(step, question)
        step.ask_question()
    else:
        _complete_exercise(
            step,
            stage,
            question,
            "missed" if is_wrong else "right" if question.correct_answers else "answered",
        )


def _complete_exercise(
    step: ScenarioStep, stage: Stage, question: RenderedQuestion, verdict: TurnVerdict
) -> None:
    step.verdict, step.answered_question = verdict, question
    step.progress.record_answer(is_final=bool(question.correct_answers))
    if question.correct_answers:
        _increment_score(step, verdict)
    if stage.save:
        step.progress.variables[stage.save] = step.turn_variables["given"]
    assign_variables(step, stage, question)
    step.say_line(verdict, question)
    _advance_exercise(step, stage, question)


def _advance_exercise(step: ScenarioStep, stage: Stage, question: RenderedQuestion) -> None:
    step.progress.turns += 1
    if is_stage_complete(step, stage, question):
        enter_stage(step, select_next_stage(step, stage, question))
    else:
        start_next_exercise(step, stage)


def _add_hint(step: ScenarioStep, question: RenderedQuestion) -> None:
    """Add the next hint to the reply, skipping any that reveals the answer."""
    hints = [
        hint
        for hint in (render_template(hint, step.build_scope(question)) for hint in question.hints)
        if hint and not step.reveals_answer(hint, question)
    ]
    if step.progress.hints < len(hints):
        step.progress.hints += 1
        _increment_score(step, "hints")
    if hints:
        step.reply.add_text(step.reply.filter_text(hints[: step.progress.hints][-1]))


def _increment_score(step: ScenarioStep, field_name: str) -> None:
    for score in (step.progress.score, step.progress.stage_score):
        setattr(score, field_name, getattr(score, field_name) + 1)
