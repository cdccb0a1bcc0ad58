"""Resume tokens, with which a disconnected client resumes its session through any replica."""

import hashlib
import secrets

from cuecard.cluster.session_presence import SessionPresence
from cuecard.errors import NotFoundError
from cuecard.store import Record, Store, load_record
from cuecard_web.auth.tokens import Principal

RESUME_GRACE_SECONDS = 60.0


class SessionGoneError(NotFoundError):
    """The session has ended, or the resume key is not valid for this caller."""

    def __init__(self) -> None:
        super().__init__("That session has ended. Open a new one.")


class ResumeToken(Record):
    """The stored half of a resume key. The record's name is the session id.

    It outlives its connection or replica by `RESUME_GRACE_SECONDS`.
    """

    kind = "ticket"

    hash: str
    presence: SessionPresence
    connection: str = ""
    """The id of the connection that owns the session."""


def issue_resume_token(presence: SessionPresence, principal: Principal) -> tuple[str, ResumeToken]:
    key = f"{presence.session}.{secrets.token_urlsafe(24)}"
    return key, ResumeToken(hash=_hash_key(key, principal), presence=presence)


async def redeem_resume_token(store: Store, key: str, principal: Principal) -> ResumeToken:
    resume_token = await load_record(store, ResumeToken, key.partition(".")[0])
    if resume_token is None or resume_token.hash != _hash_key(key, principal):
        raise SessionGoneError
    return resume_token


def _hash_key(key: str, principal: Principal) -> str:
    """Hash `key` with `principal`, so that it is invalid with another principal's token."""
    return hashlib.sha256(
        repr((key, principal.role, principal.user, principal.device)).encode()
    ).hexdigest()
