"""Tracks which sessions are connected. `web` writes these records; every service may read them."""

from pydantic import ConfigDict

from cuecard.bus import LogPosition
from cuecard.store import Record

PRESENCE_TTL_SECONDS = 15.0


class SessionPresence(Record):
    """A connected session. It expires unless `web` refreshes it, so a crash leaves none."""

    model_config = ConfigDict(frozen=True)
    kind = "presence"

    session: str
    user: str | None
    device: str | None
    group: str | None
    opened_at: float
    opened_position: LogPosition | None = None
    """The position of the last scenario change that was published before the session opened."""
    is_preview: bool = False
    """Whether an operator is previewing a scenario."""
    away: bool = False
    """Whether the connection has dropped, while the client may still resume."""
