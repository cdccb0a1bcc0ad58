"""Handles the user requests that also involve the user's live sessions."""

from contextlib import suppress

from cuecard.bus.rpc import publish_message
from cuecard.erasures import is_erasure_pending
from cuecard.errors import InvalidArgumentError, NotFoundError
from cuecard.messages.base import EmptyResponse
from cuecard.messages.sessions import DisconnectSession
from cuecard.messages.users import (
    DeleteUser,
    DeletionResult,
    ExportUser,
    Profile,
    SaveProfile,
    UserExport,
    UserView,
    ValidateProfile,
)
from cuecard.runtime.context import Runtime
from cuecard_prompt.alerts.repository import AlertRepository
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.session_queries import SessionQueries
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.conversation.transitions import refresh_user
from cuecard_prompt.conversation.visit_manager import VisitManager
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.scenarios.validation import validate_profile
from cuecard_prompt.tool_calls.client import ToolClient
from cuecard_prompt.users.repository import UserRepository


class UserHandlers:
    """Saves profiles, and exports and deletes users."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: ConversationManager,
        users: UserRepository,
        tools: ToolClient,
        visits: VisitManager,
        registry: ScenarioRegistry,
        alerts: AlertRepository,
    ) -> None:
        self._runtime = runtime
        self._conversations = conversations
        self._users = users
        self._tools = tools
        self._visits = visits
        self._registry = registry
        self._alerts = alerts
        self._session_queries = SessionQueries(runtime.store)

    async def check_profile(self, request: ValidateProfile) -> EmptyResponse:
        await self._validate_profile(request.write.profile)
        await self._users.load_for_write(request.write)
        return EmptyResponse()

    async def save_profile(self, request: SaveProfile) -> UserView:
        await self._validate_profile(request.profile)
        record = await self._users.save_profile(request)
        for session in await self._session_queries.find_user_sessions(request.user):
            with suppress(NotFoundError):  # The session has just closed.
                await self._conversations.update(
                    session, lambda old: refresh_user(old, record.snapshot)
                )
        return record.build_view()

    async def export_user(self, request: ExportUser) -> UserExport:
        record, visits = await self._users.require_user(request.user), []
        for session in await self._session_queries.find_user_sessions(request.user):
            with suppress(NotFoundError):
                visits.append((await self._conversations.load(session)).build_view())
        return UserExport(
            **dict(record.build_view()),
            progress=record.progress,
            unsummarised=[message.text for message in record.unsummarised],
            alerts=[stored.alert for stored in await self._alerts.load_alerts(request.user)],
            live_visits=[visit for visit in visits if visit.user == request.user],
        )

    async def delete_user(self, request: DeleteUser) -> DeletionResult:
        if not await is_erasure_pending(self._runtime.store, request.user, request.erasure):
            return DeletionResult(had_data=True)
        existed = await self._users.find_user(request.user) is not None
        for session in await self._session_queries.find_user_sessions(request.user):
            with suppress(NotFoundError):  # The session has just closed.
                await self._remove_from_session(
                    await self._conversations.load(session), request.user
                )
        for call in await self._users.list_pending_calls(request.user):
            await self._tools.erase_call(call)
        await self._users.delete_user(request.user)
        await self._alerts.delete_all(request.user)
        return DeletionResult(had_data=existed)

    async def _validate_profile(self, profile: Profile) -> None:
        validate_profile(profile, self._runtime.settings)
        if profile.scenario:
            await self._registry.refresh()
            try:
                self._registry.require_scenario(profile.scenario)
            except NotFoundError as error:  # A 404 would mean that the user does not exist.
                raise InvalidArgumentError(str(error)) from None

    async def _remove_from_session(self, state: Conversation, user: str) -> None:
        """Close a session that `user` opened. A kiosk's session continues with a new visit."""
        if state.user == user and state.pending_call:
            await self._tools.erase_call(state.pending_call)
        if state.session.opened_by == user:
            await self._conversations.delete(state.session.id)
            await publish_message(self._runtime.bus, DisconnectSession(session=state.session.id))
        elif state.user == user:
            await self._visits.restart_visit(state.session.id, None, greets=False)
