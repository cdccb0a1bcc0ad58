"""Stores a scenario change while it is being applied to many sessions.

The change is saved as one record and takes effect at once, because every turn reads that record
first, however long it takes to write the change into each conversation.
"""

import hashlib

from cuecard.bus import LogPosition
from cuecard.cluster.session_presence import SessionPresence
from cuecard.messages.scenario_changes import ALL_SESSIONS, ScenarioChange
from cuecard.schema.scenario import Scenario
from cuecard.store import Record, Store
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import Transition
from cuecard_prompt.conversation.state import Conversation, SessionState

RECORD_NAME = "pending"
RECORD_TTL_SECONDS = 600


class PendingScenarioChange(Record):
    """A validated scenario change, with its log position and resolved scenario."""

    kind = "bulletin"

    position: LogPosition
    change: ScenarioChange
    scenario: Scenario | None

    def is_addressed_to(
        self, session: SessionState | SessionPresence, session_id: str, user: str | None
    ) -> bool:
        """Match the selectors, excluding previews and sessions opened after the change."""
        names = {
            "session": session_id,
            "user": user,
            "device": session.device,
            "group": session.group,
        }
        return (
            all(name in (ALL_SESSIONS, names[kind]) for kind, name in self.change.selectors.items())
            and self.position.is_after(session.opened_position)
            and not session.is_preview
        )

    def applies_to(self, state: Conversation) -> bool:
        # A record left by a crash may refer to a log that no longer exists.
        opened_position = state.session.opened_position
        return bool(
            opened_position
            and opened_position.log_id == self.position.log_id
            and self.is_addressed_to(state.session, state.session.id, state.user)
        )

    def apply_to(self, state: Conversation) -> Transition:
        # A replica that was suspended may apply an old change after a newer one.
        if not self.position.is_after(state.session.applied_position):
            return Transition(state)
        change, state = self.change, state.copy_for_update()
        state.session.applied_position = self.position
        if self.scenario is None:
            return transitions.set_variables(state, change.variables)
        run_hash = hashlib.sha256(f"{self.position}{state.session.id}".encode()).hexdigest()[:16]
        return transitions.switch_scenario(
            state,
            self.scenario,
            change.variables,
            f"run_{run_hash}",
            inline=isinstance(change.scenario, Scenario),
            restart=change.restart,
            personal=change.user is not None,
        )


class PendingChangeRepository:
    """Stores the single pending change, and caches its decoded form by revision."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached: tuple[int, PendingScenarioChange] | None = None

    async def save_change(self, pending: PendingScenarioChange) -> int | None:
        return await self._store.put(
            PendingScenarioChange.build_key(RECORD_NAME), pending.encode(), ttl=RECORD_TTL_SECONDS
        )

    async def delete_change(self, revision: int | None) -> None:
        await self._store.delete(PendingScenarioChange.build_key(RECORD_NAME), expect=revision)

    async def load_with_conversation(
        self, session: str
    ) -> tuple[Conversation | None, PendingScenarioChange | None]:
        """Load both records in one round trip, since every turn needs both."""
        conversation_entry, change_entry = await self._store.get_many(
            [Conversation.build_key(session), PendingScenarioChange.build_key(RECORD_NAME)]
        )
        if change_entry and (self._cached is None or self._cached[0] != change_entry.revision):
            self._cached = change_entry.revision, PendingScenarioChange.decode(change_entry)
        pending = self._cached[1] if change_entry and self._cached else None
        return conversation_entry and Conversation.decode(conversation_entry, session), pending
