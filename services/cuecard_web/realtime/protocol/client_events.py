"""Parses the events that a client sends. Fields that Cuecard does not use are ignored."""

import binascii
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError
from pydantic_core import from_json

from cuecard.errors import format_validation_error
from cuecard.ids import Id
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE
from cuecard.messages.vision import MAX_FRAME_BYTES

MAX_EVENT_BYTES = 2**20
MAX_TEXT_CHARACTERS = 4000


class ClientError(Exception):
    """An error that is sent to the client as an `error` event, without ending the session."""

    def __init__(self, code: str, message: str, event_id: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.event_id = event_id


def _decode_base64(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("must be base64 text")
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError as error:
        raise ValueError(f"not base64 ({error})") from None


def _decode_pcm(text: object) -> bytes:
    if len(pcm := _decode_base64(text)) % BYTES_PER_SAMPLE:
        raise ValueError("16-bit PCM has an even number of bytes")
    return pcm


class ClientEvent(BaseModel):
    """The base of all client events. `CLIENT_EVENT_TYPES` maps each `type` to its class."""

    event_id: str | None = Field(None, max_length=512)


class InputFormat(BaseModel):
    """The format of microphone audio, with `rate` in hertz."""

    type: Literal["audio/pcm"] = "audio/pcm"
    rate: int = Field(REALTIME_SAMPLE_RATE, ge=8000, le=192_000)


class OutputFormat(BaseModel):
    """The only supported format of reply audio."""

    type: Literal["audio/pcm"] = "audio/pcm"
    rate: Literal[24_000] = REALTIME_SAMPLE_RATE


class InputAudio(BaseModel):
    """Microphone options. A null `turn_detection` selects push-to-talk."""

    format: InputFormat | None = None
    turn_detection: dict[str, Any] | None = {}


class OutputAudio(BaseModel):
    """Options for reply audio."""

    format: OutputFormat | None = None


class AudioOptions(BaseModel):
    """The `audio` field of a session or a response."""

    input: InputAudio = InputAudio()
    output: OutputAudio = OutputAudio()


class SessionOptions(BaseModel):
    """The options that a client requests for its session or for one response."""

    output_modalities: tuple[Literal["audio", "text"]] | None = None
    audio: AudioOptions = AudioOptions()
    instructions: Any = None
    prompt: Any = None
    tools: Any = None
    input: Any = None

    @property
    def overridden_fields(self) -> list[str]:
        """The names of the fields that try to override the scenario."""
        return [
            name for name in ("instructions", "prompt", "tools", "input") if getattr(self, name)
        ]


class UpdateSession(ClientEvent):
    """Changes the session's options."""

    session: SessionOptions


class AppendAudio(ClientEvent):
    """Carries a chunk of microphone audio."""

    audio: Annotated[bytes, BeforeValidator(_decode_pcm)]


class CommitBuffer(ClientEvent):
    """Ends the user's spoken turn."""


class ClearBuffer(ClientEvent):
    """Discards the uncommitted audio."""


class TextPart(BaseModel):
    """A part of a typed message."""

    type: Literal["input_text"]
    text: str = Field(max_length=MAX_TEXT_CHARACTERS)


class UserItem(BaseModel):
    """A typed user message."""

    id: Id | None = None
    type: Literal["message"] = "message"
    role: Literal["user"]
    content: list[TextPart] = Field(min_length=1, max_length=20)


class CreateItem(ClientEvent):
    """Adds typed text to the next turn."""

    item: UserItem


class DisplayedCaption(BaseModel):
    """The part of a reply's caption that was on the screen when the user sent a message."""

    item_id: Id
    characters: int = Field(ge=0)


class SendMessage(ClientEvent):
    """A typed turn in one event, which is safe to resend with the same `id`."""

    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,48}$")
    visit: Id
    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_CHARACTERS)
    ]
    displayed: DisplayedCaption | None = None


class TruncateItem(ClientEvent):
    """Reports how much of a reply the client played."""

    item_id: Id
    audio_end_ms: int = Field(ge=0, le=2**31)


class CreateResponse(ClientEvent):
    """Requests a reply."""

    response: SessionOptions | None = None


class CancelResponse(ClientEvent):
    """Cancels the active reply."""

    response_id: Id | None = None


class SendFrame(ClientEvent):
    """Carries a JPEG camera frame."""

    image: Annotated[bytes, Field(max_length=MAX_FRAME_BYTES), BeforeValidator(_decode_base64)]


class SignIn(ClientEvent):
    """Starts a visit for the user of a sign-in code."""

    code: str = Field(max_length=100)


class SignOut(ClientEvent):
    """Starts an anonymous visit."""


class Ping(ClientEvent):
    """Requests a `cuecard.pong` event."""


class RobotEvent(ClientEvent):
    """The base of the events that `RobotHandler` handles."""


class ShowRobot(RobotEvent):
    """Subscribes to the robot's status and map."""


class RobotHeartbeat(RobotEvent):
    """Keeps the session's robot task running."""


class StopRobotEvent(RobotEvent):
    """Stops the robot."""


class ResetRobotEvent(RobotEvent):
    """Clears a latched stop. Only an operator may send it."""


CLIENT_EVENT_TYPES: dict[str, type[ClientEvent]] = {
    "session.update": UpdateSession,
    "input_audio_buffer.append": AppendAudio,
    "input_audio_buffer.commit": CommitBuffer,
    "input_audio_buffer.clear": ClearBuffer,
    "conversation.item.create": CreateItem,
    "conversation.item.truncate": TruncateItem,
    "response.create": CreateResponse,
    "response.cancel": CancelResponse,
    "cuecard.message": SendMessage,
    "cuecard.camera.frame": SendFrame,
    "cuecard.sign_in": SignIn,
    "cuecard.sign_out": SignOut,
    "cuecard.ping": Ping,
    "cuecard.robot.show": ShowRobot,
    "cuecard.robot.heartbeat": RobotHeartbeat,
    "cuecard.robot.stop": StopRobotEvent,
    "cuecard.robot.reset": ResetRobotEvent,
}


def parse_event(text: str | None) -> ClientEvent:
    if text is None:
        raise ClientError("invalid_event", "Send JSON in text frames, not binary ones.")
    if len(text) > MAX_EVENT_BYTES:
        raise ClientError("event_too_large", "An event may be at most 1 MiB; send less at a time.")
    try:
        fields = from_json(text)
    except ValueError as error:
        raise ClientError("invalid_json", f"The event is not JSON: {error}") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
        raise ClientError("invalid_event", "An event is a JSON object with a 'type'.")
    event_id = fields["event_id"][:512] if isinstance(fields.get("event_id"), str) else None
    if fields["type"] not in CLIENT_EVENT_TYPES:
        supported_types = ", ".join(CLIENT_EVENT_TYPES)
        message = f"{fields['type'][:100]!r} is not supported. These are: {supported_types}."
        raise ClientError("unsupported_event", message, event_id)
    try:
        return CLIENT_EVENT_TYPES[fields["type"]].model_validate(fields)
    except ValidationError as error:
        raise ClientError("invalid_value", format_validation_error(error), event_id) from None
