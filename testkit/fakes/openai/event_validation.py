"""Validates events against the SDK's types, and rejects the unknown fields that those allow."""

from collections.abc import Iterator

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter, ValidationError

from testkit.fakes.openai.behavior import Json

_CLIENT_EVENT_ADAPTER: TypeAdapter[RealtimeClientEvent] = TypeAdapter(RealtimeClientEvent)
SERVER_EVENT_ADAPTER: TypeAdapter[RealtimeServerEvent] = TypeAdapter(RealtimeServerEvent)


class RequestError(Exception):
    """An invalid client event, which the server answers with an `error` event."""

    def __init__(self, code: str | None, message: str) -> None:
        super().__init__(message)
        self.code = code


def validate_client_event(event: Json) -> None:
    try:
        unknown_fields = list(_find_unknown_fields(_CLIENT_EVENT_ADAPTER.validate_python(event)))
    except ValidationError as error:
        raise RequestError("invalid_value", str(error)) from None
    if unknown_fields:
        raise RequestError("invalid_value", f"Unknown parameters: {unknown_fields}")


def _find_unknown_fields(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    for element in value if isinstance(value, list) else ():
        yield from _find_unknown_fields(element)
