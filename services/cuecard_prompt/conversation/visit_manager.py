"""Opens and closes sessions, and the visits within them."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from cuecard.bus.rpc import publish_message, send_request
from cuecard.cluster.session_presence import SessionPresence
from cuecard.errors import CuecardError, NotFoundError, UnavailableError, UnsupportedFormatError
from cuecard.ids import generate_id
from cuecard.messages.base import EmptyResponse
from cuecard.messages.sessions import (
    BeginVisit,
    CloseSession,
    DescribeSession,
    OpenSession,
    ResumeSession,
    SessionView,
    VisitEnded,
    VisitStarted,
)
from cuecard.runtime.context import Runtime
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import Transition
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.repository import StoredConversation
from cuecard_prompt.conversation.state import (
    Conversation,
    ScenarioState,
    SessionState,
    UserSnapshot,
    VisitState,
)
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.users.repository import UserRecord, UserRepository

SWEEP_INTERVAL_SECONDS = 60
GATEWAY_TIMEOUT_SECONDS = 1.0
MAX_CLOCK_SKEW_SECONDS = 60


def _get_remaining_user(state: Conversation) -> tuple[str | None, bool]:
    """Return the user after a visit ends automatically, and whether a face identifies them.

    A user who is still in view is asked to confirm their identity again.
    """
    snapshot = state.person
    if (
        snapshot
        and state.session.camera == "occupied"
        and snapshot.standing not in ("signed_in", "denied")
    ):
        return snapshot.user, True
    return state.default_user, False


class VisitManager:
    """Handles session requests, and starts, restarts and expires visits."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: ConversationManager,
        users: UserRepository,
        registry: ScenarioRegistry,
    ) -> None:
        self._runtime = runtime
        self._conversations = conversations
        self._users = users
        self._registry = registry

    async def open_session(self, request: OpenSession) -> SessionView:
        state = await self._build_initial_state(request)
        return (await self._conversations.create(state)).build_view()

    async def build_default_state(self) -> Conversation:
        """Return the state of a new session that names no scenario or user, without storing it."""
        request = OpenSession(session="default", scenario=None, user=None, opened_position=None)
        return await self._build_initial_state(request)

    async def _build_initial_state(self, request: OpenSession) -> Conversation:
        registry = self._registry
        await registry.refresh()
        scenario = registry.require_scenario(request.scenario or registry.default_name)
        record = await self._users.get_or_create_user(request.user) if request.user else None
        session = SessionState(
            id=request.session,
            device=request.device,
            group=request.group,
            robot=request.robot,
            is_preview=request.is_preview,
            opened_position=request.opened_position,
            opened_by=request.user,
            agent=registry.agent,
            library_revision=registry.revision,
        )
        visit = self._build_visit(record)
        state = Conversation(session=session, visit=visit, run=ScenarioState(scenario=scenario))
        run = self._select_run(state, visit.person, uses_profile=request.scenario is None)
        return transitions.start_visit(state, visit, run, generate_id("run")).state

    async def describe_session(self, request: DescribeSession) -> SessionView:
        return (await self.refresh_state(request.session)).build_view()

    async def resume_session(self, request: ResumeSession) -> SessionView:
        """End a finished visit first, since the connection may have dropped in its last reply."""
        await self.end_visit_if_finished(await self.refresh_state(request.session))
        return (await self.refresh_state(request.session)).build_view()

    async def end_visit_if_finished(self, state: Conversation) -> None:
        if state.person and state.person.standing == "denied":
            await self.restart_visit(state.session.id, None, greets=True)
        elif state.progress.finished and state.scenario.after_ending == "restart":
            user, by_face = _get_remaining_user(state)
            await self.restart_visit(state.session.id, user, greets=False, by_face=by_face)

    async def begin_visit(self, request: BeginVisit) -> SessionView:
        return (await self.restart_visit(request.session, request.user, greets=True)).build_view()

    async def close_session(self, request: CloseSession) -> EmptyResponse:
        await self._conversations.delete(request.session)
        return EmptyResponse()

    async def refresh_state(self, session: str) -> Conversation:
        """End an idle visit, apply agent and scenario edits, and return the current state."""
        while True:
            stored = await self._conversations.apply_pending_change(session)
            state, now = stored.state, self._runtime.clock.now()
            if transitions.is_idle(state, now, self._runtime.settings):
                await self._try_start_visit(stored, *_get_remaining_user(state), greets=False)
                continue
            edited = self._apply_registry_edits(state)
            if state.visit.last_turn_at > now + MAX_CLOCK_SKEW_SECONDS:
                # The clock stepped back, which must not extend the visit by the size of the step.
                edited = edited.copy_for_update()
                edited.visit.last_turn_at = now
            if edited is state or await self._conversations.try_apply(
                stored, Transition(edited, transitions.report_progress(state, edited))
            ):
                return edited

    async def restart_visit(
        self, session: str, user: str | None, *, greets: bool, by_face: bool = False
    ) -> Conversation:
        """Start a new visit immediately, interrupting any turn in progress."""
        await self.refresh_state(session)
        state = None
        while state is None:
            stored = await self._conversations.apply_pending_change(session)
            state = await self._try_start_visit(stored, user, by_face, greets=greets)
        with suppress(UnavailableError):  # The commit still rejects the old visit's turn.
            ended = VisitEnded(session=session, greets=greets)
            await send_request(self._runtime.bus, ended, GATEWAY_TIMEOUT_SECONDS)
        return state

    async def sweep_sessions(self) -> NoReturn:
        """End idle visits, and delete the conversations that a dead `web` replica left."""
        store = self._runtime.store
        absent_before: set[str] = set()
        while True:
            with suppress(CuecardError):
                stored_sessions = set(await Conversation.list_names(store))
                absent = stored_sessions - set(await SessionPresence.list_names(store))
                # Require two sweeps in a row, since presence also expires while the store is down.
                abandoned, absent_before = absent & absent_before, absent
                for session in stored_sessions:
                    with suppress(NotFoundError, UnsupportedFormatError):
                        if session in abandoned:
                            await self._conversations.delete(session)
                        elif session not in absent:
                            await self.refresh_state(session)
            await asyncio.sleep(SWEEP_INTERVAL_SECONDS)

    async def _try_start_visit(
        self, stored: StoredConversation, user: str | None, by_face: bool, *, greets: bool
    ) -> Conversation | None:
        """Return the new visit's state, or None if another writer saved first."""
        state, users, record = stored.state, self._users, None
        if user == state.user:  # The new visit must resume the latest progress.
            await users.save_progress(state)
        if user:  # A face recognized just before its user was deleted must not recreate the record.
            record = await (users.find_user(user) if by_face else users.get_or_create_user(user))
        visit = self._build_visit(record, by_face=by_face)
        visit.awaits_visitor = not greets
        run = self._select_run(state, visit.person, uses_profile=user != state.user)
        transition = transitions.start_visit(state, visit, run, generate_id("run"))
        if not await self._conversations.try_apply(stored, transition):
            return None
        started = VisitStarted(
            session=state.session.id,
            visit=visit.id,
            user=transition.state.user,
            name=record.profile.name if record else None,
            scenario=run.scenario.name,
        )
        await publish_message(self._runtime.bus, started)
        return transition.state

    def _apply_registry_edits(self, state: Conversation) -> Conversation:
        registry = self._registry
        # A replica whose directory is updated late must not revert an edit that another applied.
        if registry.revision <= state.session.library_revision:
            return state
        scenario = (not state.run.inline and registry.get(state.scenario.name)) or state.scenario
        if state.session.agent == registry.agent and state.scenario == scenario:
            return state
        state = state.copy_with_new_version()
        state.session.agent, state.run.scenario = registry.agent, scenario
        state.session.library_revision = registry.revision
        return state

    def _build_visit(self, record: UserRecord | None, *, by_face: bool = False) -> VisitState:
        visit = VisitState(id=generate_id("v"), last_turn_at=self._runtime.clock.now())
        if record and by_face:
            visit.person = record.snapshot.copy_with_status("seen")
            visit.withheld_runs = record.unfinished_progress
        elif record:
            visit.person, visit.suspended_runs = record.snapshot, record.unfinished_progress
        return visit

    def _select_run(
        self, state: Conversation, person: UserSnapshot | None, *, uses_profile: bool
    ) -> ScenarioState:
        """Return the scenario for the visit of `person`: their own, the same or the session's."""
        shared = state.session_scenario
        if (
            uses_profile
            and person
            and (personal := self._registry.get(person.profile.scenario or ""))
        ):
            return ScenarioState(scenario=personal, shared=shared)
        if (person and person.user) == state.user:
            run = state.run
            return ScenarioState(scenario=run.scenario, inline=run.inline, shared=run.shared)
        latest = None if shared.inline else self._registry.get(shared.scenario.name)
        return ScenarioState(scenario=latest or shared.scenario, inline=shared.inline)
