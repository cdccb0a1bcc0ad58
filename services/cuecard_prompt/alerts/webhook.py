"""Posts each distress alert to `CUECARD_ALERT_WEBHOOK_URL`, at least once."""

import asyncio
from typing import NoReturn

import httpx2

from cuecard.cluster.lease import lock_mutex
from cuecard.errors import CuecardError, UnavailableError
from cuecard.messages.alerts import Alert
from cuecard.observability.health import HealthCheck
from cuecard.observability.logging import log
from cuecard.store import Store
from cuecard_prompt.alerts.repository import AlertRepository, StoredAlert

REQUEST_TIMEOUT_SECONDS = 10
MIN_RETRY_DELAY_SECONDS = 1.0
MAX_RETRY_DELAY_SECONDS = 30.0


class AlertWebhook:
    """Delivers alerts from the store, so a restart or a failing receiver only delays them."""

    def __init__(self, url: str, alerts: AlertRepository, store: Store) -> None:
        self._url = url
        self._alerts = alerts
        self._store = store
        self._last_error: str | None = None
        self.health_check = HealthCheck("alert webhook", self._check_health, is_required=False)

    async def run(self) -> NoReturn:
        retry_delay = MIN_RETRY_DELAY_SECONDS
        with self._store.watch(StoredAlert.build_key("")) as watch:
            while True:
                try:
                    async with lock_mutex(self._store, "alert-webhook"):
                        await self._deliver_pending()
                except CuecardError as error:
                    log.error("alert webhook failed", cause=str(error))
                    self._last_error = str(error)
                    await watch.wait(retry_delay)
                    retry_delay = min(2 * retry_delay, MAX_RETRY_DELAY_SECONDS)
                else:
                    self._last_error, retry_delay = None, MIN_RETRY_DELAY_SECONDS
                    await watch.wait(MAX_RETRY_DELAY_SECONDS)

    async def _deliver_pending(self) -> None:
        # Newest first, since someone may still be waiting there.
        for stored in await self._alerts.load_alerts():
            if stored.is_webhook_pending:
                await self._post_alert(stored.alert)
                await self._alerts.mark_delivered(stored.name)

    async def _post_alert(self, alert: Alert) -> None:
        location = f" at {alert.device}" if alert.device else ""
        text = f"Cuecard: {alert.user or 'A stranger'}{location} may be in distress."
        # The URL may hold a secret, so errors name neither it nor the response's body.
        try:
            async with (
                asyncio.timeout(REQUEST_TIMEOUT_SECONDS),
                httpx2.AsyncClient(timeout=None) as client,
            ):
                response = await client.post(self._url, json=alert.model_dump() | {"text": text})
        except (httpx2.HTTPError, TimeoutError) as error:
            cause = type(error).__name__
            raise UnavailableError(f"Cannot reach CUECARD_ALERT_WEBHOOK_URL: {cause}") from None
        if not response.is_success:
            status = response.status_code
            raise UnavailableError(f"CUECARD_ALERT_WEBHOOK_URL responded with status {status}")

    async def _check_health(self) -> None:
        if self._last_error:
            raise UnavailableError(self._last_error)
