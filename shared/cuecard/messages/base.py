"""Defines the base classes that route a message to its subject and serialize it."""

import base64
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from cuecard.ids import Id

Base64Bytes = Annotated[
    bytes,
    BeforeValidator(lambda value: base64.b64decode(value) if isinstance(value, str) else value),
    PlainSerializer(lambda value: base64.b64encode(value).decode(), str, when_used="json"),
]
"""A small binary value, which is encoded as base64 in JSON."""


class Payload(BaseModel):
    """A model that is serialized as JSON on the bus."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls.model_validate_json(data)


class BinaryPayload(Payload):
    """A payload that is serialized as one line of JSON, then the raw bytes of `body_field`."""

    body_field: ClassVar[str]

    def encode(self) -> bytes:
        return b"%b\n%b" % (super().encode(), getattr(self, self.body_field))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        header, _, body = data.partition(b"\n")
        payload = super().decode(header)
        setattr(payload, cls.body_field, body)
        return payload


class Message(Payload):
    """A payload with its own subject."""

    topic: ClassVar[str]
    """The subject template, in which `{field}` is replaced by that field's value."""

    @property
    def subject(self) -> str:
        return self.topic.format_map(self.__dict__)


class Request[Response: Payload](Message):
    """A message whose receiver replies with a `response_type`."""

    response_type: ClassVar[type[Payload]]

    def __class_getitem__(cls, _response_type: object) -> type[Self]:
        """Ignore the type argument, as a model for each would add 0.5 s to the CLI's start-up."""
        return cls


class EmptyResponse(Payload):
    """Acknowledges a request that returns no data."""


class ErrorResponse(Payload):
    """Replaces the response to any request that failed."""

    code: str
    """The error's type. A retry may succeed only after `unavailable` or `handler_stopped`."""
    message: str


class SessionMessage(Message):
    """A message that is delivered in order to one service's inbox for one session."""

    sender: ClassVar[str]
    to: ClassVar[str]
    kind: ClassVar[str]
    """The last token of the subject, which selects the class that decodes the message."""
    kinds: ClassVar[dict[str, type[SessionMessage]]] = {}

    session: Id
    epoch: int = 0
    """The epoch of the sender's lease. A message from an earlier epoch is dropped."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        if hasattr(cls, "to"):
            if cls.kinds.setdefault(cls.kind, cls) is not cls:
                raise TypeError(f"{cls.__name__} repeats the session message kind {cls.kind!r}")
            cls.topic = build_inbox_subject("{session}", cls.to, cls.kind)


def build_inbox_subject(session: str, service: str, kind: str = "*") -> str:
    return f"cuecard.session.{session}.{service}.{kind}"


class AudioFrame(SessionMessage, BinaryPayload):
    """A session message that carries PCM samples."""

    body_field = "pcm"

    sequence: int
    """The frame number, counted from 0. A gap indicates lost frames."""
    sample_rate: int
    """The sample rate in hertz."""
    pcm: bytes = Field(b"", exclude=True, repr=False)
    """The 16-bit little-endian mono samples, which follow the line of JSON."""
