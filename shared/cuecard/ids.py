"""Identifiers that are safe as a token of a subject, a key or a URL path."""

import re
import secrets
from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

ID_PATTERN = re.compile(r"[A-Za-z0-9_-]{1,64}")


def validate_id(text: str) -> str:
    if not ID_PATTERN.fullmatch(text):
        raise ValueError(f"{text[:70]!r} is not an id: use 1 to 64 letters, digits, '_' or '-'")
    return text


Id = Annotated[
    str,
    AfterValidator(validate_id),
    WithJsonSchema({"type": "string", "pattern": f"^{ID_PATTERN.pattern}$", "title": "id"}),
]


def generate_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"
