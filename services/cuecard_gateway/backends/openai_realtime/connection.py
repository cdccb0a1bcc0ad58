"""A WebSocket connection to OpenAI's Realtime API."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NoReturn

import openai
from openai.resources.realtime.realtime import AsyncRealtimeConnection
from pydantic_core import from_json, to_json
from websockets.exceptions import ConnectionClosed

from cuecard.clock import Clock
from cuecard.concurrency.tasks import run_until_first_completes
from cuecard.errors import ModelError, ModelRequestRejectedError
from cuecard.inference.openai_client import allow_server_text, build_server_error, translate_errors
from cuecard.media.pcm import REALTIME_SAMPLE_RATE
from cuecard.observability.metrics import TOKENS
from cuecard_gateway.backends.openai_realtime.conversation_sync import ConversationSynchronizer
from cuecard_gateway.backends.openai_realtime.response import (
    JsonObject,
    RealtimeResponse,
    StallError,
)

REALTIME_SUBJECT = "OpenAI Realtime"
PCM_FORMAT = {"type": "audio/pcm", "rate": REALTIME_SAMPLE_RATE}
SETUP_TIMEOUT_SECONDS = 10
MAX_SESSION_LIFETIME_SECONDS = 3600
RENEWAL_LIFETIME_FRACTION = 5 / 6
# An error for one of these events means that the requested state already holds.
IDEMPOTENT_EVENT_TYPES = ("response.cancel", "conversation.item.delete")


@dataclass(frozen=True)
class RealtimeEndpoint:
    """The client and the session options with which connections are opened."""

    client: openai.AsyncOpenAI
    model: str
    voice: str
    stall_timeout_seconds: float
    """A response that receives no event for this long has stalled."""
    clock: Clock


class OpenAIRealtimeConnection:
    """One Realtime session. Any failure closes it, and the caller opens a new one.

    Outgoing events are queued until the server has confirmed the session's configuration.
    """

    def __init__(self, endpoint: RealtimeEndpoint) -> None:
        self._endpoint = endpoint
        self._send_queue: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._event_numbers = count()
        self.conversation = ConversationSynchronizer(self.send)
        self.response: RealtimeResponse | None = None
        self.error: ModelError | None = None
        self.confirmed = asyncio.Event()
        self.needs_replacement = asyncio.Event()
        """Set when the connection has closed or will soon expire."""
        self._closed = asyncio.Event()

    def send(self, event_type: str, **fields: object) -> None:
        if not self.error:
            event_id = f"{event_type}:{next(self._event_numbers)}"
            self._send_queue.put_nowait({"type": event_type, "event_id": event_id, **fields})

    async def wait_until_idle(self) -> None:
        """Wait until the previous response is done, since only one may be active."""
        if self.response:
            await self.response.wait_until_done()
        if self.error:
            raise self.error

    def create_response(self, reply_id: str, options: JsonObject) -> RealtimeResponse:
        self.response = RealtimeResponse(reply_id, self._endpoint.stall_timeout_seconds)
        self.send("response.create", response=options)
        return self.response

    def cancel_response(self, response: RealtimeResponse) -> None:
        if not (response.is_done or response.is_canceled):
            response.is_canceled = True
            self.send("response.cancel")

    def close(self, error: ModelError | None = None) -> None:
        self.error = (
            self.error or error or ModelError(f"{REALTIME_SUBJECT}: the connection was replaced")
        )
        # Without an error, the reply is being aborted and has not failed.
        if self.response and error:
            self.response.set_error(self.error)
        self.needs_replacement.set()
        self._closed.set()

    async def run(self) -> None:
        await run_until_first_completes(self._connect_and_process(), self._closed.wait())

    async def _connect_and_process(self) -> None:
        client = self._endpoint.client
        connect_context = client.realtime.connect(
            model=self._endpoint.model, websocket_connection_options={"use_sdk_errors": True}
        )
        try:
            with translate_errors(REALTIME_SUBJECT, client):
                async with (
                    asyncio.timeout(SETUP_TIMEOUT_SECONDS) as setup_timeout,
                    connect_context as connection,
                ):
                    lifetime_seconds = await self._configure_session(connection)
                    setup_timeout.reschedule(None)
                    self.confirmed.set()
                    await run_until_first_completes(
                        self._receive_events(connection),
                        self._send_events(connection),
                        self._schedule_renewal(lifetime_seconds),
                    )
        except ModelError as error:
            self.close(error)
        except TimeoutError:
            cause = f"did not confirm the session in {SETUP_TIMEOUT_SECONDS} s"
            self.close(StallError(f"{REALTIME_SUBJECT} {cause}"))

    async def _configure_session(self, connection: AsyncRealtimeConnection) -> float:
        """Send `session.update`, wait for its confirmation, and return the seconds until expiry."""
        audio = {
            "input": {"format": PCM_FORMAT, "turn_detection": None},
            "output": {"format": PCM_FORMAT, "voice": self._endpoint.voice},
        }
        session: JsonObject = {"type": "realtime", "audio": audio}
        if self._endpoint.model.startswith("gpt-realtime-2"):
            session["reasoning"] = {"effort": "minimal"}
        with suppress(ConnectionClosed):  # The server may have sent an error before it closed.
            await connection.send_raw(
                to_json({"type": "session.update", "session": session}).decode()
            )
        while (event := from_json(await connection.recv_bytes()))["type"] != "session.updated":
            if event["type"] == "error":
                with allow_server_text():  # No user input has been sent yet.
                    error = self._build_error(event["error"])
                is_invalid_request = event["error"].get("type") == "invalid_request_error"
                if is_invalid_request and type(error) is ModelError:
                    raise ModelRequestRejectedError(str(error))
                raise error
        if event["session"]["audio"]["input"].get("turn_detection"):
            raise ModelRequestRejectedError(f"{REALTIME_SUBJECT} did not disable turn_detection")
        remaining_seconds = (event["session"].get("expires_at") or 0) - self._endpoint.clock.now()
        if 0 < remaining_seconds < MAX_SESSION_LIFETIME_SECONDS:
            return remaining_seconds
        return MAX_SESSION_LIFETIME_SECONDS  # The server's clock may be skewed.

    async def _schedule_renewal(self, lifetime_seconds: float) -> None:
        await asyncio.sleep(lifetime_seconds * RENEWAL_LIFETIME_FRACTION)
        self.needs_replacement.set()
        await self._closed.wait()

    async def _send_events(self, connection: AsyncRealtimeConnection) -> NoReturn:
        while True:
            # The SDK's `send` would spend milliseconds on validating each event.
            await connection.send_raw(to_json(await self._send_queue.get()).decode())

    async def _receive_events(self, connection: AsyncRealtimeConnection) -> NoReturn:
        while True:
            event = from_json(await connection.recv_bytes())
            if event["type"] == "error":
                self._handle_error(event["error"])
            elif event["type"] == "input_audio_buffer.committed":
                self.conversation.handle_audio_committed(event["item_id"])
            elif event["type"].startswith("response.") and self.response:
                if event["type"] == "response.done":
                    self._handle_response_done(self.response, event["response"])
                self.response.handle_event(event)

    def _handle_error(self, error: JsonObject) -> None:
        failed_event_type = (error.get("event_id") or "").partition(":")[0]
        if failed_event_type == "conversation.item.truncate":
            self.conversation.invalidate_replies()
        elif (
            failed_event_type not in IDEMPOTENT_EVENT_TYPES
            and error.get("code") != "response_cancel_not_active"
        ):
            self.close(self._build_error(error))

    def _handle_response_done(self, response: RealtimeResponse, payload: JsonObject) -> None:
        usage = payload.get("usage") or {}
        for direction in ("input", "output"):
            details = usage.get(f"{direction}_token_details") or {}
            for token_type in ("text", "audio", "cached"):
                if tokens := details.get(f"{token_type}_tokens"):
                    TOKENS.labels(self._endpoint.model, f"{direction}_{token_type}").inc(tokens)
        if payload["status"] == "failed":
            error = (payload.get("status_details") or {}).get("error") or {}
            response.set_error(self._build_error(error))

    def _build_error(self, error: JsonObject) -> ModelError:
        return build_server_error(REALTIME_SUBJECT, self._endpoint.client, error)
