"""Builds the cue for a turn as a pure function, so discarding a draft has no side effects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.messages.avatar import Mood
from cuecard.messages.cues import Cue, Trigger, TurnVerdict
from cuecard.messages.sessions import HistoryMessage
from cuecard.messages.speech_events import ListeningContext
from cuecard.messages.tools import ToolSpec
from cuecard.messages.turn_traces import IntentResult
from cuecard.settings import Settings
from cuecard_prompt.context.builder import build_layers
from cuecard_prompt.conversation.effects import Effect
from cuecard_prompt.conversation.state import AskedQuestion, Conversation, TurnCheckpoint
from cuecard_prompt.engine.errors import ScenarioError
from cuecard_prompt.engine.guard_builder import GRADED_VERDICTS, build_guard
from cuecard_prompt.engine.intents import Intents
from cuecard_prompt.engine.interpreter import StepInput, execute_step
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates import budget
from cuecard_prompt.skills.calls import finish_skill, start_skill
from cuecard_prompt.skills.policy import select_request
from cuecard_prompt.tool_calls import selection_prompt
from cuecard_prompt.turns import identity_confirmation, llm_prompt
from cuecard_prompt.understanding.interpretation import Interpretation

MAX_CONSECUTIVE_ERRORS = 3
EXERCISE_VERDICTS = (*GRADED_VERDICTS, "unclear", "help", "repeat", "thinking", "skipped")


@dataclass(frozen=True)
class TurnResult:
    """The cue for a turn, with the state and diagnostics that a commit stores."""

    cue: Cue
    state: Conversation
    """The state that results if the turn is committed."""
    verdict: TurnVerdict | None
    layers: dict[str, str] = field(default_factory=dict)
    effects: Sequence[Effect] = ()
    error_message: str | None = None
    intent: IntentResult | None = None


def compute_turn(
    state: Conversation,
    trigger: Trigger,
    interpretation: Interpretation,
    settings: Settings,
    tools: Sequence[ToolSpec] = (),
) -> TurnResult:
    """Apply the safety result, confirm the user's identity and execute one scenario step."""
    context = state.build_context(settings)
    language = context.language
    if state.visit.awaits_visitor and trigger.utterance is None:
        return TurnResult(_build_cue(state, language), state, None)
    state = _begin_turn(state, trigger)
    safety_category = interpretation.safety_category
    if safety_category == "distress":
        line = state.session.agent.safety.distress_reply.get(language)
        cue = _build_cue(state, language, line or context.get_default_line(safety_category)[0])
        cue.mood = Mood(verdict=safety_category)
        return TurnResult(cue, state, safety_category)
    after, identity = state.copy_for_update(), identity_confirmation.IdentityCheck(trigger)
    if not safety_category:
        identity = identity_confirmation.check_identity(after, trigger, language)
    try:
        with budget.limit_cost(budget.MAX_STEP_UNITS):
            return _TurnBuilder(
                after, identity, interpretation.intents, settings, tools
            ).build_result(is_unsuitable=safety_category is not None)
    except ScenarioError as error:
        cue = _build_cue(state, language, context.get_default_line("fault")[0])
        return TurnResult(cue, _record_error(state), "fault", error_message=str(error))


def _begin_turn(state: Conversation, trigger: Trigger) -> Conversation:
    """Return a copy of `state` with a checkpoint, and without the previous turn's offers."""
    state = state.copy_for_update()
    visit, run, tools, robot = state.visit, state.run, state.tools, state.robot
    if (checkpoint := run.checkpoint) and checkpoint.turn == trigger.turn:
        # A turn that is cued again, for a new scenario or a longer utterance, replaces itself.
        run.progress, tools.call = checkpoint.progress, checkpoint.call
        robot.request, tools.rule_call = checkpoint.robot_request, checkpoint.rule_call
        tools.skill_call = checkpoint.skill_call
    run.checkpoint = TurnCheckpoint(
        trigger.turn, run.progress, tools.call, robot.request, tools.rule_call, tools.skill_call
    )
    # Only the user resets the idle timeout; scenarios that rotate with nobody present must not.
    if trigger.utterance or not visit.history:
        visit.last_turn_at = trigger.at
    visit.history = list(takewhile(lambda message: message.id != trigger.turn, visit.history))
    visit.awaits_visitor, run.asked, tools.offered = False, None, []
    return state


def _record_error(state: Conversation) -> Conversation:
    """Count a scenario error, and stop the run if a retry is unlikely to succeed.

    Another utterance may avoid the error. A tool's result cannot change, so it gets one attempt.
    """
    state = state.copy_for_update()
    progress = state.progress
    progress.faults += 1
    if state.tools.rule_call and state.pending_outcome:
        state.tools.call = state.tools.rule_call = None
    if state.scenario.stages and (
        progress.faults >= MAX_CONSECUTIVE_ERRORS or (progress.call and state.pending_outcome)
    ):
        progress.stop_run()
        progress.steps += 1
    return state


def get_allowed_tools(state: Conversation) -> set[str]:
    stage, tool_policy = state.scenario.find_stage(state.progress.stage), state.session.agent.tools
    tool_names = {*tool_policy.always, *state.scenario.tools, *(stage.tools if stage else ())}
    return tool_names - set(tool_policy.never)


class _TurnBuilder:
    """Executes the step of one turn, and applies its output to the turn's copy of the state."""

    def __init__(
        self,
        state: Conversation,
        identity: identity_confirmation.IdentityCheck,
        intents: Intents,
        settings: Settings,
        tools: Sequence[ToolSpec],
    ) -> None:
        trigger, self._identity = identity.trigger, identity
        self._state = state
        self._trigger = trigger
        self._intents = intents
        self._settings = settings
        self._tools = tools
        self._context = state.build_context(settings)
        self._step = ScenarioStep(self._context, state.progress, trigger.at)
        self._greets = identity.line_name == "recognised" or not (
            identity.line_name or state.run.greeted or state.visit.history
        )
        self._user_text = trigger.utterance.text if trigger.utterance else None
        self._instruction_id = f"for-{trigger.turn}"
        self._effects: Sequence[Effect] = ()

    def build_result(self, *, is_unsuitable: bool) -> TurnResult:
        state, step, utterance = self._state, self._step, self._trigger.utterance
        if self._identity.line_name:
            step.say_line(self._identity.line_name)
        if is_unsuitable:  # The utterance reaches neither the history nor the LLM.
            line = state.session.agent.safety.unsuitable_reply.get(self._context.language)
            step.reply.add_text(line or self._context.get_default_line("unsuitable")[0])
            step.verdict = "unsuitable"
            state.progress.is_confirming_stop = step.progress.is_confirming_stop = False
            step.ask_question()
        elif utterance and utterance.garbled:
            step.verdict = "garbled"
            step.say_line("garbled")
        elif not self._identity.consumes_turn:
            self._advance_scenario()
        return self._assemble_result()

    def _advance_scenario(self) -> None:
        state, step, user_text = self._state, self._step, self._user_text
        visit, run, reply = state.visit, state.run, step.reply
        visit.history = state.robot.handle_step_start(step, self._trigger, visit.history)
        outcome = state.pending_outcome
        reported_call = state.tools.call if outcome and not run.progress.call else None
        rule_call = state.tools.rule_call
        has_own_reply = rule_call and (rule_call.rule.say is not None or rule_call.rule.to)
        if outcome and (skill_call := state.tools.skill_call) and skill_call.call == reported_call:
            finish_skill(step, skill_call, outcome)
        elif reported_call and outcome and outcome.status == "done" and not has_own_reply:
            reply.request_free_reply(
                selection_prompt.build_result_instruction(reported_call, outcome)
            )
            self._instruction_id = reported_call.id
        elif reported_call and not rule_call:
            step.say_line("failed")
        opening = self._context.get_line("resume") if run.resumed else run.scenario.greeting
        step_input = StepInput(
            user_text,
            self._intents,
            opening=None if run.greeted else opening,
            is_silence=self._trigger.silence,
            outcome=outcome,
            rule_call=rule_call,
        )
        new_rule_call = execute_step(step, step_input)
        if user_text:
            in_exercise = step.verdict in EXERCISE_VERDICTS
            message = HistoryMessage(
                id=self._trigger.turn, role="user", text=user_text, in_exercise=in_exercise
            )
            visit.history = [*visit.history, message]
        awaits_input = step.asked_text or new_rule_call or step.progress.is_confirming_stop
        if not awaits_input and (reported_call or user_text == ""):
            step.ask_question()
        is_unanswered = visit.history and visit.history[-1].role == "user"
        if user_text == "" and not step.asked_text and (is_unanswered or not reply.opening_lines):
            reply.request_free_reply()
        if has_new_stage := step.progress.stage != run.progress.stage:
            state.robot.discard_plan()
        tools = state.tools
        # The user was told to wait for a rule's call, so only a stage's call displaces it.
        if reported_call or (step.progress.call if tools.rule_call else has_new_stage):
            tools.call = tools.rule_call = tools.skill_call = None
        if new_rule_call:
            tools.call, tools.rule_call = new_rule_call.call, new_rule_call
        self._apply_skill()
        self._effects = state.robot.handle_step_end(
            step,
            self._trigger,
            self._context,
            version=state.version,
            is_first_step=not run.greeted,
        )
        run.progress, run.greeted = step.progress, True

    def _apply_skill(self) -> None:
        """Let a skill answer an utterance that no rule, stage or robot dialogue has taken."""
        state, step, tools = self._state, self._step, self._state.tools
        directive = step.reply.directive
        if not (self._user_text and step.reply.is_free_reply and directive):
            return
        if directive.instruction or state.progress.stage or step.stage or state.robot.request:
            return
        if tools.call and not (tools.skill_call and tools.skill_call.call == tools.call):
            return  # That call may have an effect, so it must not be displaced.
        agent, allowed_tools = state.session.agent, get_allowed_tools(state)
        request = select_request(self._user_text, self._context, agent, allowed_tools)
        # A turn that is cued again with more words needs a new id, or it would get the old result.
        call_id = f"{self._trigger.turn}_{state.version}"
        if request and (skill_call := start_skill(step, request, call_id)):
            tools.call, tools.skill_call = skill_call.call, skill_call

    def _assemble_result(self) -> TurnResult:
        state, step = self._state, self._step
        reply, question = step.reply, step.question
        cue = _build_cue(state, self._context.language, " ".join(reply.opening_lines))
        cue.closing, cue.waits = " ".join(reply.closing_lines), state.is_waiting
        cue.silence_seconds = step.silence_seconds
        cue.listening.expectation = question.expectation if question else None
        cue.mood = Mood(
            expression=(step.stage and step.stage.expression) or state.scenario.expression,
            verdict=step.verdict,
            greets=self._greets,
        )
        if step.progress.is_confirming_stop:
            cue.listening.expectation = AnswerExpectation(
                kind="yes_no", language=self._context.language
            )
        if state.person and state.person.standing == "asked":
            cue.listening.expectation = identity_confirmation.build_expectation(
                self._context.language
            )
            cue.silence_seconds = identity_confirmation.ANSWER_TIMEOUT_SECONDS
        layers, offered_tools = build_layers(state, step), self._select_tools()
        if directive := reply.directive:
            history = llm_prompt.build_reply_history(
                state, step, self._user_text, directive.instruction, self._instruction_id
            )
            cue.messages = llm_prompt.build_messages(state, layers, history, self._settings)
            cue.recap_exchange_count = llm_prompt.count_recap_exchanges(state, step, layers)
            cue.guard, cue.otherwise = (
                build_guard(step, self._context),
                directive.fallback_text,
            )
            layers |= {"direction": directive.instruction} if directive.instruction else {}
        if offered_tools:
            waiting_line = reply.render_line(
                self._context.get_line("waiting", step.stage), step.build_scope()
            )
            cue.offer = selection_prompt.build_tool_offer(
                offered_tools, self._user_text or "", waiting_line
            )
        if question and step.asked_text:
            state.run.asked = AskedQuestion(
                wording=step.asked_text,
                identity=question.wordings[0],
                marked=bool(question.correct_answers),
            )
        state.tools.offered = [tool.name for tool in offered_tools]
        return TurnResult(cue, state, step.verdict, layers, self._effects, intent=step.intent)

    def _select_tools(self) -> list[ToolSpec]:
        state, step = self._state, self._step
        checkpoint = state.run.checkpoint
        assert checkpoint
        is_free_conversation = (
            self._user_text
            and step.reply.directive
            and step.verdict in (None, "off_topic", "question")
        )
        if not is_free_conversation or checkpoint.call or state.is_waiting:
            return []
        if checkpoint.progress.stage not in (None, state.progress.stage):
            return []  # The reply includes the next stage's lines.
        return [tool for tool in self._tools if tool.name in get_allowed_tools(state)]


def _build_cue(state: Conversation, language: str, line: str = "") -> Cue:
    return Cue(
        visit=state.visit.id,
        version=state.version,
        scenario="inline" if state.run.inline else state.scenario.name,
        line=line,
        voice=state.scenario.voice,
        pronunciations=state.session.agent.pronunciations | state.scenario.pronunciations,
        listening=ListeningContext(language=language),
    )
