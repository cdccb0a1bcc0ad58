"""The public shapes of sessions, faces, tokens and health, apart from messages and records.

Each is read from the attributes of an internal object. No field has a default, so an internal
rename fails validation until the field gets a `validation_alias`, and never changes the API.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from cuecard.ids import Id
from cuecard.messages.users import IdentityStatus


class Resource(BaseModel):
    """The base class of the objects that clients receive."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class ScoreResource(Resource):
    """The counts of exercises solved and missed, of graded answers, and of hints."""

    right: int
    missed: int
    attempts: int
    hints: int


class ProgressResource(Resource):
    """The current stage and score of a scenario."""

    stages: list[str]
    stage: str | None
    finished: bool
    stopped: bool
    score: ScoreResource


class HistoryResource(Resource):
    """One user or agent message in a visit's history."""

    id: Id
    role: Literal["user", "assistant"]
    text: str
    cut_off: bool
    in_exercise: bool


class _SessionIdentity(Resource):
    session: Id
    visit: Id
    user: Id | None
    scenario: Id


class LiveSessionResource(_SessionIdentity):
    """A session's visit, user and scenario, with the details of its connection."""

    device: str | None
    opened_at: float
    away: bool
    is_preview: bool


class SessionResource(_SessionIdentity, ProgressResource):
    """A session's user, scenario, progress and history."""

    name: str | None
    standing: IdentityStatus | None
    robot: Id | None
    takes_tasks: bool
    greets: bool
    waiting: bool
    variables: dict[str, Any]
    history: list[HistoryResource]


class ConsentResource(Resource):
    """The Unix time of a user's consent to face recognition, and the token that recorded it."""

    at: float
    recorded_by: str


class EnrolledResource(Resource):
    """The result of a face enrollment."""

    user: Id
    pictures: int
    model: str
    consent: ConsentResource


class EnrollmentResource(EnrolledResource):
    """A stored enrollment, without its templates."""

    groups: list[Id]


class IdentificationResource(Resource):
    """The number of faces in an image, and the user with the largest, if recognized."""

    user: Id | None
    faces: int


class CallerResource(Resource):
    """The role and identity that a token authenticates."""

    role: Literal["operator", "client"]
    user: str | None
    device: str | None
    group: str | None
    robot: str | None


class GrantResource(CallerResource):
    """An issued token or a kiosk, without its secret."""

    id: str
    issued_at: float
    expires_at: float
    paired: bool


class IssuedToken(GrantResource):
    """A grant with its token, which is returned only once."""

    token: str


class IssuedCode(GrantResource):
    """A kiosk's grant with its pairing code, which is returned only once."""

    code: str


class ProblemResource(Resource):
    """A failing health check. If `is_required`, the process is not ready while it fails."""

    check: str
    cause: str
    is_required: bool


class ReplicaResource(Resource):
    """One running replica of a service."""

    id: Id
    service: str
    process: Id
    version: str
    started_at: float
    sessions: int | None
    errors: int
    problems: list[ProblemResource]


class HealthResource(Resource):
    """The health of the infrastructure and of every replica."""

    problems: list[ProblemResource]
    """Problems with the bus and the store, as seen from this replica of `web`."""
    replicas: list[ReplicaResource] | None
    """None if the bus is down, since the replicas cannot then be discovered."""
