"""Applies transitions to stored conversations, and runs the effects that they return."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Protocol

from cuecard.bus.rpc import publish_message
from cuecard.errors import NotFoundError
from cuecard.messages.base import EmptyResponse, Message
from cuecard.runtime.context import Runtime
from cuecard.store import ABSENT
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import (
    DeleteTraces,
    DispatchCall,
    Effect,
    QueueSummary,
    SaveProgress,
    Transition,
    TransitionFunction,
)
from cuecard_prompt.conversation.repository import ConversationRepository, StoredConversation
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.robot.client import RobotClient
from cuecard_prompt.tool_calls.client import ToolClient
from cuecard_prompt.turns.trace_repository import TraceRepository
from cuecard_prompt.users.repository import UserRepository


class _SessionRequest(Protocol):
    session: str


class ConversationManager:
    """The only writer of conversations."""

    def __init__(
        self,
        runtime: Runtime,
        repository: ConversationRepository,
        users: UserRepository,
        traces: TraceRepository,
        tools: ToolClient,
        robots: RobotClient,
    ) -> None:
        self._runtime = runtime
        self._repository = repository
        self._users = users
        self._traces = traces
        self._tools = tools
        self._robots = robots

    async def create(self, state: Conversation) -> Conversation:
        """Save a new conversation, or return the stored one if the request was repeated."""
        if await self._repository.save(state, ABSENT):
            return state
        return await self.load(state.session.id)

    async def load(self, session: str) -> Conversation:
        return (await self._repository.load(session)).state

    async def apply_pending_change(self, session: str) -> StoredConversation:
        """Apply a broadcast scenario change, unless an idle visit must end first."""
        while True:
            state, _, pending = stored = await self._repository.load(session)
            if not (pending and pending.applies_to(state)):
                return stored
            transition, now = pending.apply_to(state), self._runtime.clock.now()
            if transition.state is state or transitions.is_idle(state, now, self._runtime.settings):
                return stored
            await self.try_apply(stored, transition)

    async def update(self, session: str, build_transition: TransitionFunction) -> Conversation:
        """Apply a transition, retrying on a conflict, and return the saved state."""
        while True:
            stored = await self.apply_pending_change(session)
            if await self.try_apply(stored, transition := build_transition(stored.state)):
                return transition.state

    def create_handler[RequestT: _SessionRequest](
        self, build_transition: Callable[[Conversation, RequestT], Transition]
    ) -> Callable[[RequestT], Awaitable[EmptyResponse]]:
        """Return a request handler that applies `build_transition` to the request's session."""

        async def handle_request(request: RequestT) -> EmptyResponse:
            await self.update(request.session, lambda state: build_transition(state, request))
            return EmptyResponse()

        return handle_request

    async def try_apply(self, stored: StoredConversation, transition: Transition) -> bool:
        """Save the new state and run its effects. Return False if another writer saved first."""
        state = transition.state
        await self._run_effects(state, transition.write_ahead)
        if state is not stored.state and not await self._repository.save(state, stored.revision):
            return False
        await self._run_effects(state, transition.effects)
        return True

    async def delete(self, session: str) -> None:
        with suppress(NotFoundError):
            ending = transitions.end_visit(await self.load(session))
            await self._run_effects(ending.state, ending.write_ahead)
            await self._repository.delete(session)
            await self._run_effects(ending.state, ending.effects)

    async def _run_effects(self, state: Conversation, effects: Sequence[Effect]) -> None:
        for effect in effects:
            match effect:
                case SaveProgress():
                    await self._users.save_progress(effect.state)
                case QueueSummary():
                    await self._users.queue_for_summary(effect.user, effect.messages)
                case DeleteTraces():
                    await self._traces.delete_traces(effect.reply_ids)
                case DispatchCall():
                    self._tools.dispatch_call(state, effect.call, self.update)
                case Message():
                    await publish_message(self._runtime.bus, effect)
                case _:
                    await self._robots.run_effect(state, effect, self.update)
