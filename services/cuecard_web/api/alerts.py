"""The REST API for distress alerts."""

from fastapi import APIRouter

from cuecard.bus.rpc import send_request
from cuecard.ids import Id
from cuecard.messages.alerts import (
    AcknowledgeAlert,
    Acknowledgement,
    Alert,
    AlertStatus,
    ListAlerts,
)
from cuecard_web.api.dependencies import Caller, Context, MessageBus
from cuecard_web.auth.authorization import get_caller_id


class AlertResource(Alert):
    """A distress alert, with its acknowledgement if it has one."""

    acknowledgement: Acknowledgement | None


router = APIRouter(prefix="/v1")


@router.get("/alerts")
async def list_alerts(bus: MessageBus, acknowledged: bool | None = None) -> list[AlertResource]:
    """List the latest 1,000 alerts, newest first."""
    statuses = (await send_request(bus, ListAlerts(is_acknowledged=acknowledged))).alerts
    return list(map(_build_resource, statuses))


@router.post("/alerts/{alert_id}/acknowledgement")
async def acknowledge_alert(
    context: Context, bus: MessageBus, caller: Caller, alert_id: Id
) -> AlertResource:
    acknowledgement = Acknowledgement(at=context.runtime.clock.now(), by=get_caller_id(caller))
    message = AcknowledgeAlert(id=alert_id, acknowledgement=acknowledgement)
    return _build_resource(await send_request(bus, message))


def _build_resource(status: AlertStatus) -> AlertResource:
    return AlertResource(**dict(status.alert), acknowledgement=status.acknowledgement)
