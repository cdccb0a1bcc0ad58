"""The exception hierarchy, and the formatting of validation errors."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import ValidationError


class CuecardError(Exception):
    """An expected error, whose message is shown to the user without a traceback."""

    code: ClassVar[str] = "unavailable"
    """Identifies the error's type in a bus response."""
    http_status: ClassVar[int] = 503


class ModelError(CuecardError):
    """A model cannot be fetched, converted, loaded or reached."""


class PermanentModelError(ModelError):
    """A model error that an immediate retry will not fix."""


class AccountError(PermanentModelError):
    """A hosted service rejects the API key or its account."""


class ModelRequestRejectedError(PermanentModelError):
    """A model server rejects the model name or the request."""


class UnavailableError(CuecardError):
    """A server or another service does not respond. A retry may succeed."""


class HandlerStoppedError(UnavailableError):
    """A replica stopped while it had the request. Another replica may be available."""

    code = "handler_stopped"


class UnsupportedFormatError(CuecardError):
    """A stored record has a format that this release cannot read."""

    code = "unsupported_format"
    http_status = 500


class RequestError(CuecardError):
    """The base class of errors that the request causes, so that a retry would fail again."""


class InvalidArgumentError(RequestError):
    """An input is malformed, out of range or not allowed."""

    code = "invalid_argument"
    http_status = 422


class NotFoundError(RequestError):
    """The session, user, scenario or other record does not exist."""

    code = "not_found"
    http_status = 404


class ConflictError(RequestError):
    """The request is valid, but the current state does not allow it."""

    code = "conflict"
    http_status = 409


class FailedPreconditionError(RequestError):
    """A write expected another revision of its record."""

    code = "failed_precondition"
    http_status = 412


ERROR_TYPES_BY_CODE: Mapping[str, type[CuecardError]] = {
    error_type.code: error_type
    for error_type in (
        UnavailableError,
        HandlerStoppedError,
        UnsupportedFormatError,
        InvalidArgumentError,
        NotFoundError,
        ConflictError,
        FailedPreconditionError,
    )
}


def format_validation_error(error: ValidationError) -> str:
    return format_error_details(error.errors())


def format_error_details(details: Sequence[Mapping[str, Any]]) -> str:
    """Describe the first three errors, omitting their input values, which may be secret."""
    return "; ".join(
        ": ".join(
            filter(None, (".".join(map(str, get_error_path(detail)))[:100], detail["msg"][:300]))
        )
        for detail in details[:3]
    ).replace("Value error, ", "")


def get_error_path(detail: Mapping[str, Any]) -> tuple[str | int, ...]:
    """Return the path of an invalid field, without union tags such as `<list>`."""
    return tuple(part for part in detail["loc"] if not str(part).startswith(("<", "[")))
