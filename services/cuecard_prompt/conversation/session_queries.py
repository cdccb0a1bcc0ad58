"""Queries a few fields of many stored conversations without decoding them in full."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from cuecard.messages.sessions import ListSessions, SessionSummary, SessionSummaryList
from cuecard.store import Store
from cuecard.store.records import read_entries
from cuecard_prompt.conversation.state import Conversation


def _select_path(*paths: str, default: Any = ...) -> Any:
    """Return a field that reads the first of `paths`, which are ordered newest format first."""
    aliases = (AliasPath("value", *path.split(".")) for path in paths)
    return Field(default, validation_alias=AliasChoices(*aliases))


class _SessionProjection(BaseModel):
    session: str = _select_path("session.id", "session")
    visit: str = _select_path("visit.id", "visit")
    scenario: str = _select_path("run.scenario.name", "scenario.name")
    user: str | None = _select_path("visit.person.user", "person.user", default=None)
    opened_by: str | None = _select_path("session.opened_by", "opened_by", default=None)


class SessionQueries:
    """Summarizes sessions and finds those that belong to a user."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def summarize_sessions(self, request: ListSessions) -> SessionSummaryList:
        summaries = [
            SessionSummary(**dict(projection))
            async for projection in self._load_projections(request.sessions)
        ]
        return SessionSummaryList(sessions=summaries)

    async def find_user_sessions(self, user: str) -> list[str]:
        """Scan conversations, since presence expires while a dropped connection may resume."""
        projections = self._load_projections(await Conversation.list_names(self._store))
        return [
            projection.session
            async for projection in projections
            if user in (projection.user, projection.opened_by)
        ]

    async def _load_projections(self, sessions: Sequence[str]) -> AsyncIterator[_SessionProjection]:
        async for _, entry in read_entries(self._store, Conversation, sessions):
            with suppress(ValidationError):  # The record is in a newer format.
                yield _SessionProjection.model_validate_json(entry.data)
