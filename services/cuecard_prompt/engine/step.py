"""Holds the state of one scenario step, and adds lines to its reply."""

from random import Random
from typing import Any

from cuecard.language.guardrails import reveals_secret
from cuecard.messages.cues import TurnVerdict
from cuecard.messages.tools import ToolCall
from cuecard.messages.turn_traces import IntentResult
from cuecard.schema.scenario import Stage, StageToolCall
from cuecard_prompt.engine import exercises
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.errors import ScenarioError
from cuecard_prompt.engine.exercises import RenderedQuestion
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.reply_builder import ReplyBuilder
from cuecard_prompt.engine.templates.evaluator import evaluate_template
from cuecard_prompt.engine.templates.values import to_text

MAX_REPROMPTS = 2
DEFAULT_SILENCE_TIMEOUT_SECONDS = 20


class ScenarioStep:
    """One step and its output. It works on a copy of the progress, so it can be discarded."""

    def __init__(self, context: ScenarioContext, progress: Progress, now: float) -> None:
        self.context = context
        self.scenario = context.scenario
        self.now = now
        self.turn_variables: dict[str, Any] = {}
        self.progress = progress.model_copy(deep=True)
        self.reply = ReplyBuilder(Random(f"{progress.run}:{progress.steps}"), context.guard)
        self.reply.blocked_text = self.reply.render_line(
            context.get_line("blocked", self.stage), self.build_scope()
        )
        self.verdict: TurnVerdict | None = None
        self.intent: IntentResult | None = None
        self.answered_question: RenderedQuestion | None = None
        """The question that this step completed."""
        self.asked_text = ""
        """The wording of the open question that this step's reply contains."""

    @property
    def stage(self) -> Stage | None:
        return self.scenario.find_stage(self.progress.stage)

    @property
    def question(self) -> RenderedQuestion | None:
        stage, progress, context = self.stage, self.progress, self.context
        if not (stage and stage.has_question):
            return None
        exercise = exercises.select_exercise(stage, progress.turns, progress.run)
        scope = context.build_scope(progress)
        return exercises.render_question(self.scenario, stage, exercise, scope, context.language)

    def build_scope(self, question: RenderedQuestion | None = None) -> dict[str, Any]:
        return (
            self.context.build_scope(self.progress)
            | (question.variables if question else {})
            | self.turn_variables
        )

    @property
    def silence_seconds(self) -> float | None:
        stage, progress, seconds = self.stage, self.progress, self.scenario.silence_seconds
        max_silences = MAX_REPROMPTS + bool(stage and stage.on_silence)
        if progress.finished or progress.silences >= max_silences:
            return None
        if seconds is None and stage and (stage.has_question or stage.call or stage.on_silence):
            return DEFAULT_SILENCE_TIMEOUT_SECONDS
        return seconds or None

    def say_line(self, name: str, question: RenderedQuestion | None = None) -> None:
        line = self.context.get_line(name, self.stage)
        self.reply.add_line(line, self.build_scope(question), self.context.get_default_line(name))

    def reveals_answer(self, text: str, question: RenderedQuestion) -> bool:
        return question.expectation.kind != "yes_no" and any(
            reveals_secret(text, to_text(answer), self.context.language)
            for answer in question.correct_answers
        )

    def build_call(self, call: StageToolCall) -> ToolCall:
        progress = self.progress
        if progress.last_answer:  # A tool cannot be made to forget an answer.
            progress.record_answer(is_final=True)
        return ToolCall(
            id=f"{progress.run}_{self.context.visit}_{progress.steps}",
            made_at=self.now,
            tool=call.tool,
            arguments=evaluate_template(call.arguments, self.build_scope()),
        )

    def ask_question(self) -> None:
        if question := self.question:
            self.asked_text = self.reply.random.choice(question.wordings)
            if violation := self.context.guard.find_violation(self.asked_text):
                raise ScenarioError(f"the question cannot be spoken ({violation})")
            self.reply.add_text(self.asked_text)
