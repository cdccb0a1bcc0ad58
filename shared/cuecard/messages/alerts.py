"""Messages that publish distress alerts, and record their acknowledgement by an operator."""

from cuecard.ids import Id
from cuecard.messages.base import Message, Payload, Request


class Alert(Message):
    """Reports that a user has expressed distress, and that a person should attend to them."""

    topic = "cuecard.alert"

    id: Id
    at: float
    """The Unix time of the alert."""
    session: Id
    user: Id | None
    device: str | None
    phrase: str
    """`self-harm`, `abuse` or `emergency`; or the listed phrase that matched; or `moderation`."""


class Acknowledgement(Payload):
    """Records which operator acknowledged an alert, and when."""

    at: float
    """The Unix time of the acknowledgement."""
    by: str
    """The id of the operator's token, or `operator` for `CUECARD_TOKEN`."""


class AlertStatus(Payload):
    """Pairs an alert with its acknowledgement, if it has one."""

    alert: Alert
    acknowledgement: Acknowledgement | None = None


class AlertList(Payload):
    """Lists alerts, newest first."""

    alerts: list[AlertStatus]


class ListAlerts(Request[AlertList]):
    """`web` asks `prompt` for the latest alerts, newest first."""

    topic = "cuecard.prompt.alerts"
    response_type = AlertList

    is_acknowledged: bool | None = None
    """The acknowledgement state to filter by, or None for all alerts."""


class AcknowledgeAlert(Request[AlertStatus]):
    """`web` tells `prompt` that an operator has seen an alert. Only the first one is recorded."""

    topic = "cuecard.prompt.acknowledge"
    response_type = AlertStatus

    id: Id
    acknowledgement: Acknowledgement
