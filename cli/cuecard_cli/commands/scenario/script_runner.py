"""Runs a scripted conversation through the real engine and guards, with no server or LLM."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, JsonValue, ValidationError

from cuecard.errors import InvalidArgumentError, RequestError, format_validation_error
from cuecard.ids import generate_id
from cuecard.language.phrase_matcher import get_phrase_matcher
from cuecard.messages.cues import CommitTurn, Cue, RecordReply, Trigger, TurnVerdict
from cuecard.messages.robot import Proposal
from cuecard.messages.speech_events import Utterance
from cuecard.messages.tools import ReportToolOutcome, ToolOutcome
from cuecard.messages.users import Profile
from cuecard.schema.base import Name, Phrase, StrictModel, Text, Texts, Value, ensure_list
from cuecard.schema.scenario import END_STAGE, Label, Scenario
from cuecard.settings import Settings
from cuecard_gateway.guardrails.incremental_guard import IncrementalGuard
from cuecard_gateway.text.clause_splitter import ClauseSplitter
from cuecard_gateway.text.normalizer import normalize_caption
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import Transition
from cuecard_prompt.conversation.state import (
    Conversation,
    ScenarioState,
    SessionState,
    UserSnapshot,
    VisitState,
)
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates.evaluator import (
    evaluate_condition,
    evaluate_template,
    render_template,
)
from cuecard_prompt.robot.client import record_plan
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.turns import commit, cue_builder
from cuecard_prompt.understanding.interpretation import UtteranceInterpreter

SESSION_ID = "test"


class ScriptedTurn(StrictModel):
    """An input and its expectations. Without an input, it checks the last reply or the opening."""

    say: Text | None = None
    """What the person says."""
    silence: bool = False
    assign: dict[Name, Value] = Field({}, alias="set")
    """Variables that the operator sets."""
    tool_result: JsonValue = None
    tool_fails: bool = False
    model: Text | None = None
    """What the model writes, if it is asked. By default, nothing."""

    reply_has: Texts = []
    reply_lacks: Texts = []
    verdict: TurnVerdict | None = None
    stage: Label | None = None
    calls: dict[str, dict[str, JsonValue]] | None = None
    """The tool that is now awaited, with some or all of its arguments."""
    check: Texts = []
    """Conditions on the state."""


class ScenarioTest(StrictModel):
    """One scripted conversation."""

    name: Phrase
    variables: dict[Name, Value] = {}
    profile: Profile | None = None
    turns: Annotated[list[ScriptedTurn], Field(min_length=1)]


class ScenarioTestFile(StrictModel):
    """The tests in a `NAME.test.yaml` file."""

    tests: Annotated[list[ScenarioTest], Field(min_length=1)]


class ScenarioTestRunner:
    """Runs one `ScenarioTest`, and records its transcript."""

    def __init__(
        self, scenario: Scenario, agent: Agent, test: ScenarioTest, settings: Settings
    ) -> None:
        user = test.profile and UserSnapshot(
            user="test", generation="test", profile=test.profile, summary=""
        )
        self._settings = settings
        self._interpreter = UtteranceInterpreter(settings)
        self._test = test
        state = Conversation(
            session=SessionState(id=SESSION_ID, agent=agent),
            visit=VisitState(id="test", last_turn_at=0, person=user),
            run=ScenarioState(scenario=scenario),
        )
        self._state = transitions.switch_scenario(state, scenario, test.variables, "test").state
        self._reply = ""
        self._verdict: TurnVerdict | None = None
        self.transcript: list[str] = []

    def run(self) -> str | None:
        """Run the test, and return its first unmet expectation, or None if it passes."""
        turn_number = 0
        try:
            self._run_turn(None, "")
            for turn_number, turn in enumerate(self._test.turns, 1):
                # Built first, so that `answer` belongs to the question being answered.
                previous_scope = self._build_scope()
                self._apply_input(turn, previous_scope)
                for failure in self._find_failures(turn, previous_scope):
                    return f"turn {turn_number}: {failure}"
        except RequestError as error:
            return f"turn {turn_number}: {error}"
        return None

    def _apply_input(self, turn: ScriptedTurn, scope: dict[str, Any]) -> None:
        state, llm_output = self._state, render_template(turn.model or "", scope)
        if turn.assign:
            self._state = transitions.set_variables(state, turn.assign).state
        if turn.tool_result is not None or turn.tool_fails:
            self._state = self._finish_call(turn).state
        if turn.say is not None:
            self._run_turn(Utterance(text=render_template(turn.say, scope)), llm_output)
        elif turn.silence or self._state is not state:
            self._run_turn(None, llm_output, silence=turn.silence)

    def _finish_call(self, turn: ScriptedTurn) -> Transition:
        state = self._state
        if call := state.pending_call:
            outcome = ToolOutcome(
                status="failed" if turn.tool_fails else "done", result=turn.tool_result
            )
            report = ReportToolOutcome(session=SESSION_ID, call=call.id, outcome=outcome)
            return transitions.record_outcome(state, report)
        if (call := state.robot.build_call()) is None:
            raise InvalidArgumentError("no tool has been called")
        try:
            proposal = None if turn.tool_fails else Proposal.model_validate(turn.tool_result)
        except ValidationError as error:
            raise InvalidArgumentError(f"tool_result: {format_validation_error(error)}") from None
        return record_plan(state, call.id, proposal)

    def _run_turn(
        self, utterance: Utterance | None, llm_output: str, *, silence: bool = False
    ) -> None:
        state, settings = self._state, self._settings
        trigger = Trigger(turn=generate_id("t"), utterance=utterance, silence=silence, at=0)
        interpretation = self._interpreter.interpret_turn(state, trigger)
        result = cue_builder.compute_turn(state, trigger, interpretation, settings)
        if result.error_message:
            raise InvalidArgumentError(f"the scenario failed: {result.error_message}")
        self._reply, self._verdict = render_spoken_text(result.cue, llm_output), result.verdict
        self.transcript += [f"you: {utterance.text}"] if utterance else []
        self.transcript += [f"agent: {self._reply}"] if self._reply else []
        ids: dict[str, Any] = {"session": SESSION_ID, "epoch": 0, "reply": generate_id("r")}
        turn = CommitTurn(**ids, trigger=trigger, visit=state.visit.id, version=state.version)
        state = commit.commit_turn(state, result, turn, settings).state
        playback = RecordReply(**ids, text=self._reply, cut_off=False)
        self._state = commit.record_reply(state, playback, settings).state

    def _find_failures(self, turn: ScriptedTurn, previous_scope: dict[str, Any]) -> Iterator[str]:
        progress = self._state.progress
        call = self._state.pending_call or self._state.robot.build_call()
        stage = END_STAGE if progress.finished else progress.stage
        if turn.verdict not in (None, self._verdict):
            yield f"the verdict is {self._verdict}, not {turn.verdict}"
        if turn.stage not in (None, stage):
            yield f"the stage is {stage}, not {turn.stage}"
        language = self._state.build_context(self._settings).language
        for is_expected, templates in ((True, turn.reply_has), (False, turn.reply_lacks)):
            for phrase in (
                render_template(template, previous_scope) for template in ensure_list(templates)
            ):
                if (
                    bool(get_phrase_matcher((phrase,), language).find_first(self._reply))
                    != is_expected
                ):
                    yield f"the reply {'lacks' if is_expected else 'has'} '{phrase}'"
        for tool, arguments in evaluate_template(turn.calls or {}, previous_scope).items():
            if call is None or call.tool != tool or call.arguments | arguments != call.arguments:
                yield f"the call is {f'{call.tool} with {call.arguments}' if call else 'not made'}"
        for condition in ensure_list(turn.check):
            if not evaluate_condition(condition, self._build_scope()):
                yield f"'{condition}' does not hold"

    def _build_scope(self) -> dict[str, Any]:
        step = ScenarioStep(self._state.build_context(self._settings), self._state.progress, 0)
        return step.build_scope(step.question)


def render_spoken_text(cue: Cue, llm_output: str) -> str:
    """Return the text that would be spoken for `cue` if the LLM generated `llm_output`."""
    guard, splitter = IncrementalGuard(cue.guard), ClauseSplitter()
    for clause in splitter.push_text(llm_output if cue.messages else ""):
        if not guard.is_stopped:
            guard.push_text(normalize_caption(clause))
    if not guard.is_stopped:
        guard.push_text(normalize_caption("".join(splitter.flush())), is_last=True)
    output = guard.approved_text.strip()
    closing = cue.build_closing(is_output_complete=bool(output) and not guard.violation)
    return " ".join(filter(None, (cue.line, output, closing)))
