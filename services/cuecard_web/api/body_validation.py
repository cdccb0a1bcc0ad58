"""Rejects JSON that parses, but whose text cannot be encoded for storage or an error message."""

import json
from contextlib import suppress

from fastapi import Request

from cuecard.errors import InvalidArgumentError


async def reject_lone_surrogates(request: Request) -> None:
    """Reject an unpaired UTF-16 surrogate, which a client sends if it truncates an emoji."""
    with suppress(ValueError, RecursionError):  # FastAPI reports JSON that does not parse.
        try:
            json.dumps(await request.json(), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise InvalidArgumentError(
                "The body contains an unpaired surrogate, such as \\ud800."
            ) from None
