"""A precondition names the revision that a write expects, so a stale edit cannot be applied."""

from cuecard.errors import FailedPreconditionError
from cuecard.messages.base import Payload

ANY_REVISION = "*"


class Precondition(Payload):
    """Mirrors HTTP's `If-Match` and `If-None-Match`. With neither, a write is unconditional."""

    if_match: list[str] = []
    """The record must be at one of these revisions; `*` matches any."""
    if_none_match: list[str] = []
    """The record must be at none of these revisions; `*` means that it must not exist."""

    def check_revision(self, revision: str | None, description: str) -> None:
        """Raise `FailedPreconditionError` unless `revision`, or None if absent, is expected."""
        matching = set() if revision is None else {revision, ANY_REVISION}
        if self.if_match and matching.isdisjoint(self.if_match):
            change = "was removed" if revision is None else "has changed"
            raise FailedPreconditionError(f"{description} {change} since it was read")
        if not matching.isdisjoint(self.if_none_match):
            raise FailedPreconditionError(f"{description} already exists")
