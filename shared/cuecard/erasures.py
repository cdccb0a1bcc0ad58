"""Erasures that are requested but not complete. `web` writes them; every service may read them."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from cuecard.ids import Id
from cuecard.store import Record, Store, load_record

PENDING_ERASURES_RECORD_NAME = "pending"

DataOwner = Literal["web", "vision", "prompt"]


class Erasure(BaseModel):
    """The intent to erase one user's data."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: Id
    user: Id
    requested_at: float
    """Unix time."""
    is_face_only: bool
    pending_services: list[DataOwner]
    """The services that have yet to confirm."""


class PendingErasures(Record):
    """The pending erasures of all users, in one record so that polling is a single read."""

    kind = "erasures"

    by_user: dict[str, Erasure] = {}

    @classmethod
    async def load(cls, store: Store) -> Self:
        return await load_record(store, cls, PENDING_ERASURES_RECORD_NAME) or cls()


async def is_erasure_pending(store: Store, user: str, erasure_id: str) -> bool:
    """Return whether `erasure_id` is still the pending erasure of `user`.

    A request that a frozen replica handles late must not erase a new user with the same id.
    """
    erasure = (await PendingErasures.load(store)).by_user.get(user)
    return erasure is not None and erasure.id == erasure_id
