"""Handles the turn requests from `gateway` and the trace requests from `web`."""

from cuecard.messages.cues import (
    CommitResult,
    CommitTurn,
    Cue,
    PromptPrefix,
    ReconcileSession,
    ReconciliationResult,
    RecordReply,
    RequestCue,
    RequestPrefix,
    Trigger,
)
from cuecard.messages.speech_events import Utterance
from cuecard.messages.turn_traces import DescribeTurn, ListTurns, TurnDetail, TurnList
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard.settings import Settings
from cuecard_prompt.alerts.repository import AlertRepository
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import SaveProgress, Transition
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.conversation.visit_manager import VisitManager
from cuecard_prompt.tool_calls.client import ToolClient
from cuecard_prompt.turns import commit, cue_builder, llm_prompt
from cuecard_prompt.turns.trace_repository import TraceRepository
from cuecard_prompt.understanding.interpretation import Interpretation, UtteranceInterpreter


class TurnHandlers:
    """Serves the cue, commit, record, prefix and trace requests of any session."""

    def __init__(
        self,
        conversations: ConversationManager,
        visits: VisitManager,
        traces: TraceRepository,
        tools: ToolClient,
        alerts: AlertRepository,
        interpreter: UtteranceInterpreter,
        settings: Settings,
    ) -> None:
        self._conversations = conversations
        self._visits = visits
        self._traces = traces
        self._tools = tools
        self._alerts = alerts
        self._interpreter = interpreter
        self._settings = settings

    async def build_cue(self, request: RequestCue) -> Cue:
        state = await self._visits.refresh_state(request.session)
        interpretation = await self._interpreter.interpret_turn_async(state, request.trigger)
        safety = interpretation.safety
        if safety and safety.category == "distress" and not state.session.is_preview:
            await self._alerts.raise_alert(state, request.trigger, safety.source)
        return (await self._compute_turn(state, request.trigger, interpretation)).cue

    async def commit_turn(self, turn: CommitTurn) -> CommitResult:
        while True:
            stored = await self._conversations.apply_pending_change(turn.session)
            if not commit.can_commit(state := stored.state, turn):
                break
            interpretation = await self._interpreter.interpret_turn_async(state, turn.trigger)
            result = await self._compute_turn(state, turn.trigger, interpretation)
            transition = commit.commit_turn(state, result, turn, self._settings)
            if await self._conversations.try_apply(stored, transition):
                if turn.reply == transition.state.visit.last_reply:
                    await self._traces.save_trace(state, turn, interpretation, result)
                if result.error_message:
                    ERRORS.labels("scenario").inc()
                    log_fields = {"scenario": state.scenario.name, "stage": state.progress.stage}
                    log.error("scenario failed", cause=result.error_message, **log_fields)
                return CommitResult(committed=True)
        if is_repeated := state.visit.last_reply == turn.reply:
            # The first attempt may have failed before its effects.
            effects = [SaveProgress(state), *transitions.dispatch_pending_work(state)]
            await self._conversations.try_apply(stored, Transition(state, effects))
        return CommitResult(committed=is_repeated, same_visit=state.visit.id == turn.visit)

    async def record_reply(self, playback: RecordReply) -> PromptPrefix:
        state = await self._conversations.update(
            playback.session, lambda old: commit.record_reply(old, playback, self._settings)
        )
        await self._traces.record_playback(playback)
        await self._visits.end_visit_if_finished(state)
        if not playback.with_prefix:
            return PromptPrefix(messages=[])
        return await self.build_prefix(RequestPrefix(session=playback.session))

    async def reconcile_session(self, request: ReconcileSession) -> ReconciliationResult:
        state = await self._conversations.update(request.session, transitions.reconcile_work)
        return ReconciliationResult(is_waiting=state.is_waiting and not state.visit.awaits_visitor)

    async def build_prefix(self, request: RequestPrefix) -> PromptPrefix:
        state = await (
            self._visits.refresh_state(request.session)
            if request.session
            else self._visits.build_default_state()
        )
        if request.said:  # Text that the safety screen stops must not reach the LLM.
            trigger = Trigger(turn="partial", utterance=Utterance(text=request.said), at=0)
            if (await self._interpreter.interpret_turn_async(state, trigger)).safety_category:
                return PromptPrefix(messages=[])
        return PromptPrefix(
            messages=llm_prompt.build_prompt_prefix(state, request.said, self._settings)
        )

    async def list_turns(self, request: ListTurns) -> TurnList:
        return await self._traces.list_turns(await self._visits.refresh_state(request.session))

    async def describe_turn(self, request: DescribeTurn) -> TurnDetail:
        state = await self._visits.refresh_state(request.session)
        return await self._traces.describe_turn(state, request.turn)

    async def _compute_turn(
        self, state: Conversation, trigger: Trigger, interpretation: Interpretation
    ) -> cue_builder.TurnResult:
        tools = await self._tools.list_tools() if cue_builder.get_allowed_tools(state) else []
        return cue_builder.compute_turn(state, trigger, interpretation, self._settings, tools)
