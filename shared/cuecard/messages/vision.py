"""Messages that carry camera frames, the detections in them, and face enrollment requests."""

from typing import Literal

from pydantic import ConfigDict, Field

from cuecard.ids import Id
from cuecard.messages.base import (
    Base64Bytes,
    BinaryPayload,
    EmptyResponse,
    Message,
    Payload,
    Request,
    SessionMessage,
)
from cuecard.messages.users import DeletionResult

MAX_FRAME_BYTES = 512 * 1024
MAX_FRAME_SIDE_PIXELS = 1920
MAX_DETECTED_OBJECTS = 20
MAX_ENROLLMENT_IMAGES = 10


class IdentificationScope(Payload):
    """Limits the users whom a client's token may identify."""

    model_config = ConfigDict(frozen=True)

    holder: Literal["operator", "kiosk", "client"]
    name: Id | None = None
    """The group of a kiosk, or the user of a client."""

    def includes_user(self, user: str, groups: list[str]) -> bool:
        if self.holder == "kiosk":
            return not groups or self.name in groups
        return self.holder == "operator" or self.name == user


OPERATOR_SCOPE = IdentificationScope(holder="operator")


class JpegPayload(BinaryPayload):
    """Serializes as one line of JSON, followed by a JPEG file."""

    body_field = "jpeg"

    jpeg: bytes = Field(b"", exclude=True, repr=False)
    """The JPEG file, which follows the line of JSON."""


class CameraFrame(SessionMessage, JpegPayload):
    """Carries the latest frame from the client's camera."""

    sender, to, kind = "web", "vision", "camera_frame"

    scope: IdentificationScope


class PresenceEvent(Payload):
    """Describes a change in who is in front of the camera."""

    event: Literal["arrived", "changed", "left", "unseen"]
    """`changed` means that another person has replaced the last; `unseen`, that frames stopped."""
    user: Id | None
    """The user who has arrived, if they were recognized."""


class ReportPresence(Request[EmptyResponse]):
    """`vision` sends a presence event to `prompt`, which begins or ends a visit."""

    topic = "cuecard.prompt.presence"
    response_type = EmptyResponse

    session: Id
    sighting: PresenceEvent


class PresenceChanged(SessionMessage):
    """Reports a presence event that `prompt` has already applied."""

    sender, to, kind = "vision", "web", "presence_changed"

    sighting: PresenceEvent


class FaceMoved(SessionMessage):
    """Reports the position of the user's face, for the avatar's gaze."""

    sender, to, kind = "vision", "web", "face_moved"

    x: float
    """The horizontal position, from -1 at the frame's left edge to 1 at its right edge."""
    y: float
    """The vertical position, from -1 at the frame's bottom edge to 1 at its top edge."""
    size: float
    """The face's width as a fraction of the frame's width."""


class VisionNotice(SessionMessage):
    """Explains why the camera's frames are not being processed."""

    sender, to, kind = "vision", "web", "vision_notice"

    message: str


class DetectedObject(Payload):
    """Describes one object that was detected in a frame."""

    label: str
    confidence: float
    box: list[float]
    """The left, top, right and bottom edges, as fractions of the frame's size."""


class ObjectsDetected(Message):
    """Lists the objects in a recent frame, for a robot or any other subscriber."""

    topic = "cuecard.scene.{session}"

    session: Id
    things: list[DetectedObject]


class ReportScene(Request[EmptyResponse]):
    """`vision` tells `prompt` which objects have remained in view."""

    topic = "cuecard.prompt.scene"
    response_type = EmptyResponse

    session: Id
    labels: list[str] = Field(max_length=MAX_DETECTED_OBJECTS)


class FaceTemplate(Payload):
    """A face embedding, with the name of the model that computed it."""

    model: str
    vector: Base64Bytes
    """The embedding as little-endian 32-bit floats, in base64."""


class ExtractFaceTemplate(Request[FaceTemplate], JpegPayload):
    """`web` asks `vision` for the template of the only face in an image. Nothing is stored."""

    topic = "cuecard.vision.template"
    response_type = FaceTemplate


class Consent(Payload):
    """Records when a user consented to face recognition, and which operator recorded it."""

    at: float
    """The Unix time of the consent."""
    recorded_by: str
    """The id of the operator's token, or `operator` for `CUECARD_TOKEN`."""


class Enrollment(Payload):
    """Holds a user's face templates and consent."""

    user: Id
    consent: Consent
    groups: list[Id] = Field([], max_length=50)
    """The kiosk groups that may recognize the user, or empty for all groups."""
    model: str
    templates: list[Base64Bytes] = Field(min_length=1, max_length=MAX_ENROLLMENT_IMAGES)


class EnrollFace(Request[EmptyResponse]):
    """`web` asks `vision` to store an enrollment's templates atomically."""

    topic = "cuecard.vision.enrol"
    response_type = EmptyResponse

    enrolment: Enrollment


class Identification(Payload):
    """Holds the result of identifying the faces in an image."""

    user: Id | None
    """The user with the largest face, if they were recognized."""
    faces: int


class IdentifyFace(Request[Identification], JpegPayload):
    """`web` asks `vision` to identify the user in an image."""

    topic = "cuecard.vision.identify"
    response_type = Identification


class EnrolledFaces(Payload):
    """Lists a user's enrollments, and whether the trained classifier includes the user."""

    enrolments: list[Enrollment]
    in_recogniser: bool


class DescribeFaces(Request[EnrolledFaces]):
    """`web` asks `vision` for all of a user's face data."""

    topic = "cuecard.vision.faces"
    response_type = EnrolledFaces

    user: Id


class DeleteFaces(Request[DeletionResult]):
    """`web` asks `vision` to delete a user's templates, and any classifier trained on them."""

    topic = "cuecard.vision.delete-faces"
    response_type = DeletionResult

    user: Id
    erasure: Id
    """The id of the erasure. Once it is complete, this request deletes nothing."""
