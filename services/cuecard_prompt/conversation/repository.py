"""Loads and saves conversations without caching them, so any replica can serve any turn."""

from typing import NamedTuple

from cuecard.errors import NotFoundError
from cuecard.store import Store
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.scenarios.pending_change import PendingChangeRepository, PendingScenarioChange


class StoredConversation(NamedTuple):
    """A conversation with its store revision, and the broadcast change in progress, if any."""

    state: Conversation
    revision: int
    pending_change: PendingScenarioChange | None


class ConversationRepository:
    """Reads conversations, and writes them by compare-and-set."""

    def __init__(self, store: Store, pending_changes: PendingChangeRepository) -> None:
        self._store = store
        self._pending_changes = pending_changes

    async def load(self, session: str) -> StoredConversation:
        state, pending_change = await self._pending_changes.load_with_conversation(session)
        if state is None:
            raise NotFoundError(f"There is no live session {session}")
        return StoredConversation(state, state.revision, pending_change)

    async def save(self, state: Conversation, revision: int) -> bool:
        """Write `state`, and return False if the stored revision is no longer `revision`."""
        key = Conversation.build_key(state.session.id)
        return await self._store.put(key, state.encode(), expect=revision) is not None

    async def delete(self, session: str) -> None:
        await self._store.delete(Conversation.build_key(session))
