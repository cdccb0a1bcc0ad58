"""Messages that discover the running replicas and their failing health checks."""

from cuecard.ids import Id
from cuecard.messages.base import Message, Payload


class HealthProblem(Payload):
    """Describes a failing health check."""

    check: str
    """The dependency, such as `bus`, `store` or `language model`."""
    cause: str
    is_required: bool
    """The process is not ready while this check fails."""


class DiscoverReplicas(Message):
    """`web` asks every replica to publish its `ReplicaInfo`."""

    topic = "cuecard.discovery"

    id: Id


class ReplicaInfo(Message):
    """Describes one replica, in response to `DiscoverReplicas`."""

    topic = "cuecard.discovery.{id}"

    id: Id
    service: str
    process: Id
    """The id of the replica's process, which services in the same process share."""
    version: str
    started_at: float
    """The Unix time at which the replica started."""
    sessions: int | None
    """The number of sessions that it hosts, or None if the service hosts no sessions."""
    errors: int
    """The number of errors in the replica's process since it started."""
    problems: list[HealthProblem]
