"""Raises distress alerts, and stores each until an operator has acknowledged it."""

from collections.abc import Callable

from cuecard.bus.rpc import publish_message
from cuecard.errors import NotFoundError, UnavailableError
from cuecard.messages.alerts import (
    AcknowledgeAlert,
    Acknowledgement,
    Alert,
    AlertList,
    AlertStatus,
    ListAlerts,
)
from cuecard.messages.cues import Trigger
from cuecard.observability.logging import log
from cuecard.observability.metrics import DISTRESS_ALERTS
from cuecard.runtime.context import Runtime
from cuecard.store import Record, load_record, save_record
from cuecard_prompt.conversation.state import Conversation

ACKNOWLEDGED_TTL_SECONDS = 30 * 24 * 3600
MAX_LISTED_COUNT = 1000


class StoredAlert(Record):
    """A stored alert. Its name is `user:id`, with an empty `user` for an anonymous visitor."""

    kind = "alert"

    alert: Alert
    acknowledgement: Acknowledgement | None = None
    is_webhook_pending: bool = False

    @property
    def name(self) -> str:
        return f"{self.alert.user or ''}:{self.alert.id}"

    @property
    def status(self) -> AlertStatus:
        return AlertStatus(alert=self.alert, acknowledgement=self.acknowledgement)


class AlertRepository:
    """Stores, publishes and acknowledges the alerts of all sessions."""

    def __init__(self, runtime: Runtime) -> None:
        self._bus = runtime.bus
        self._store = runtime.store
        self._has_webhook = runtime.settings.alert_webhook_url is not None

    async def raise_alert(self, state: Conversation, trigger: Trigger, phrase: str) -> None:
        """Raise one alert per turn, without waiting for its commit, since the user may leave."""
        alert = Alert(
            id=trigger.turn,
            at=trigger.at,
            session=state.session.id,
            user=state.user if state.person and state.person.is_verified else None,
            device=state.session.device,
            phrase=phrase,
        )
        stored = StoredAlert(alert=alert, is_webhook_pending=self._has_webhook)
        try:
            if not await save_record(self._store, stored.name, stored):
                return  # Another request for this turn has raised it.
        except UnavailableError as error:  # It must still be published, and the reply spoken.
            log.error("alert not stored", cause=str(error))
        await publish_message(self._bus, alert)
        DISTRESS_ALERTS.inc()
        log.warning("someone may be in distress", device=state.session.device)

    async def list_alerts(self, request: ListAlerts) -> AlertList:
        statuses = [
            stored.status
            for stored in await self.load_alerts()
            if request.is_acknowledged in (None, stored.acknowledgement is not None)
        ]
        return AlertList(alerts=statuses[:MAX_LISTED_COUNT])

    async def load_alerts(self, user: str | None = None) -> list[StoredAlert]:
        """Return the alerts of `user`, or of everyone, newest first."""
        alerts = await StoredAlert.load_all(self._store, f"{user}:" if user else "")
        return sorted(alerts, key=lambda stored: -stored.alert.at)

    async def acknowledge_alert(self, request: AcknowledgeAlert) -> AlertStatus:
        def add_acknowledgement(stored: StoredAlert) -> None:
            stored.acknowledgement = stored.acknowledgement or request.acknowledgement
            stored.is_webhook_pending = False

        for name in await StoredAlert.list_names(self._store):
            is_match = name.endswith(f":{request.id}")
            if is_match and (stored := await self._update(name, add_acknowledgement)):
                return stored.status
        raise NotFoundError(f"There is no alert {request.id}")

    async def mark_delivered(self, name: str) -> None:
        def clear_pending(stored: StoredAlert) -> None:
            stored.is_webhook_pending = False

        await self._update(name, clear_pending)

    async def delete_all(self, user: str) -> None:
        await StoredAlert.delete_all(self._store, f"{user}:")

    async def _update(self, name: str, mutate: Callable[[StoredAlert], None]) -> StoredAlert | None:
        while stored := await load_record(self._store, StoredAlert, name):
            mutate(stored)
            ttl = ACKNOWLEDGED_TTL_SECONDS if stored.acknowledgement else None
            if await save_record(self._store, name, stored, ttl):
                break
        return stored
