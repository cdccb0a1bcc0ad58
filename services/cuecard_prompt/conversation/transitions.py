"""Defines the transitions of a conversation between turns, as pure functions."""

from copy import copy
from dataclasses import replace
from typing import Any

from cuecard.messages.cues import CueAvailable, ProposeToolCall
from cuecard.messages.sessions import ProgressUpdated
from cuecard.messages.tools import DropToolCall, ReportToolOutcome, ToolCall
from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings
from cuecard_prompt.conversation.effects import (
    DeleteTraces,
    DispatchCall,
    Effect,
    QueueSummary,
    SaveProgress,
    Transition,
)
from cuecard_prompt.conversation.state import (
    Conversation,
    ScenarioState,
    ToolState,
    UserSnapshot,
    VisitState,
)
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.progress_versions import increment_version

MAX_SUSPENDED_RUNS = 50


def propose_call(state: Conversation, proposal: ProposeToolCall) -> Transition:
    if proposal.reply != state.visit.last_reply or proposal.call.tool not in state.tools.offered:
        return Transition(state)
    state = state.copy_with_new_version()
    state.tools.call, state.tools.offered = proposal.call, []
    state.tools.rule_call = None
    return Transition(state, dispatch_pending_work(state))


def record_outcome(state: Conversation, report: ReportToolOutcome) -> Transition:
    """Store the outcome, unless it is a duplicate or its visit or stage has ended."""
    if state.pending_call is None or state.pending_call.id != report.call:
        return Transition(state)
    if not state.pending_outcome:
        state = state.copy_with_new_version()
        state.tools.outcomes = {report.call: report.outcome}
    return Transition(state, [CueAvailable(session=state.session.id)])


def reconcile_work(state: Conversation) -> Transition:
    """Repeat the dispatch or the notification of background work, in case it was lost."""
    effects = dispatch_pending_work(state)
    if state.is_waiting and not effects:
        effects = [CueAvailable(session=state.session.id)]
    return Transition(state, effects)


def refresh_user(state: Conversation, snapshot: UserSnapshot) -> Transition:
    """Replace the visit's copy of its user, unless that copy is from a later save."""
    person = state.person
    if not person or person.user != snapshot.user:
        return Transition(state)
    if person.profile_version > snapshot.profile_version:
        return Transition(state)
    state = state.copy_with_new_version()
    state.visit.person = snapshot.copy_with_status(person.standing)
    return Transition(state)


def set_variables(state: Conversation, variables: dict[str, Any]) -> Transition:
    after = state.copy_with_new_version()
    after.run.progress = _assign_variables(state.progress, variables, state.visit.id)
    if checkpoint := state.run.checkpoint:
        progress = copy(checkpoint.progress)
        progress.variables, progress.last_answer = progress.variables | variables, None
        after.run.checkpoint = replace(checkpoint, progress=progress)
    return Transition(after, [SaveProgress(after)])


def switch_scenario(
    state: Conversation,
    scenario: Scenario,
    variables: dict[str, Any],
    run_id: str,
    *,
    inline: bool = False,
    restart: bool = False,
    personal: bool = False,
) -> Transition:
    """Suspend the current run, and start or resume `scenario`.

    A `personal` scenario does not carry over to the session's next user.
    """
    after = state.copy_with_new_version()
    shared = state.session_scenario if personal else None
    run = ScenarioState(scenario=scenario, inline=inline, shared=shared)
    _replace_run(after, run, variables, run_id, restart=restart)
    after.visit.awaits_visitor = False
    effects = [SaveProgress(after), *propagate_run(state, after)]
    # A crash may have interrupted the last save of the suspended run.
    return Transition(after, effects, write_ahead=[SaveProgress(state)])


def restore_withheld_runs(state: Conversation) -> None:
    """Make the withheld runs resumable, in place. A scenario that has begun continues unchanged."""
    visit, run = state.visit, state.run
    visit.suspended_runs, visit.withheld_runs = visit.withheld_runs | visit.suspended_runs, {}
    if not run.greeted:
        new_run = ScenarioState(scenario=run.scenario, inline=run.inline, shared=run.shared)
        _replace_run(state, new_run, run.progress.variables, run.progress.run)
        new_run.checkpoint = run.checkpoint and replace(run.checkpoint, progress=new_run.progress)


def start_visit(
    state: Conversation, visit: VisitState, run: ScenarioState, run_id: str
) -> Transition:
    """End the current visit, and start `visit` with the scenario of `run`."""
    after = state.copy_with_new_version()
    after.visit, after.run, after.robot = copy(visit), copy(run), state.robot.copy_for_next_visit()
    after.session.camera = "occupied" if state.session.camera == "occupied" else "empty"
    _replace_run(after, after.run, {}, run_id)
    ending = end_visit(state)
    effects = [*ending.effects, *dispatch_pending_work(after), *report_progress(state, after)]
    return Transition(after, effects, ending.write_ahead)


def end_visit(state: Conversation) -> Transition:
    """Save the visit to its user's record, and release its tool calls and traces."""
    calls = _list_calls(state)
    if state.person and state.person.is_verified:
        # The user gets a saved run's outcome on their next visit, without repeating the request.
        is_saved = state.is_resumable and state.progress.call
        calls = [state.pending_call] if state.pending_call and not is_saved else []
    return Transition(
        state,
        [*(DropToolCall(call=call.id) for call in calls), DeleteTraces(state.visit.replies)],
        write_ahead=[SaveProgress(state), QueueSummary(state.person, state.visit.history)],
    )


def is_idle(state: Conversation, now: float, settings: Settings) -> bool:
    """Return whether the visit has timed out, since the next speaker may be someone else."""
    has_visitor = state.visit.last_reply is not None or state.user != state.default_user
    return has_visitor and now - state.visit.last_turn_at >= settings.visit_idle_seconds


def propagate_run(before: Conversation, after: Conversation) -> list[Effect]:
    """Return the effects that bring `tools` and the client up to date with a changed run."""
    retained_calls = _list_calls(after)
    return [
        *(DropToolCall(call=call.id) for call in _list_calls(before) if call not in retained_calls),
        *dispatch_pending_work(after),
        *report_progress(before, after),
    ]


def dispatch_pending_work(state: Conversation) -> list[Effect]:
    """Return the effects that start the work without a result. All are idempotent."""
    call = None if state.pending_outcome else state.pending_call
    return [*([DispatchCall(call)] if call else []), *state.robot.request_pending_plan()]


def report_progress(before: Conversation, after: Conversation) -> list[Effect]:
    if (lesson := after.lesson) == before.lesson:
        return []
    return [ProgressUpdated(session=after.session.id, progress=lesson)]


def _list_calls(state: Conversation) -> list[ToolCall]:
    suspended_calls = (progress.call for progress in state.visit.suspended_runs.values())
    return [call for call in (state.pending_call, *suspended_calls) if call]


def _replace_run(
    state: Conversation,
    run: ScenarioState,
    variables: dict[str, Any],
    run_id: str,
    *,
    restart: bool = False,
) -> None:
    """Suspend `state.run` in place, and install `run` with its saved progress or a new one."""
    scenario, suspended_runs = run.scenario, dict(state.visit.suspended_runs)
    if state.is_resumable:
        suspended_runs[state.scenario.name] = state.progress
    saved = None if run.inline else suspended_runs.pop(scenario.name, None)
    if restart or not (scenario.resume and scenario.stages):
        saved = None
    run.progress = _assign_variables(saved or Progress(run=run_id), variables, state.visit.id)
    run.progress.played, run.progress.silences, run.resumed = None, 0, saved is not None
    run.progress.is_confirming_stop = False
    state.visit.suspended_runs = dict(list(suspended_runs.items())[-MAX_SUSPENDED_RUNS:])
    state.run, state.tools = run, ToolState()
    state.robot.handle_scenario_switch()


def _assign_variables(before: Progress, variables: dict[str, Any], visit_id: str) -> Progress:
    after = copy(before)
    # A correction would revert these variables.
    after.variables, after.last_answer = before.variables | variables, None
    if after.started_at is None:  # A run has no result before its first turn.
        return after
    return increment_version(before, after, visit_id, is_attended=False)
