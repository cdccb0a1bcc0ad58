"""The bus for deployments: core NATS for live traffic, and JetStream for durable logs."""

import asyncio
import ssl
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import NoReturn, Self

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import RetentionPolicy, StreamInfo
from nats.protocol.parser import PERMISSIONS_ERR

from cuecard.bus.protocol import (
    MAX_PENDING_MESSAGES,
    Delivery,
    LoggedDelivery,
    LogHandler,
    LogPosition,
    Subscription,
)
from cuecard.concurrency.tasks import preserve_cancellation
from cuecard.errors import UnavailableError
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard.urls import strip_credentials

CONNECT_TIMEOUT_SECONDS = 10
RETRY_DELAY_SECONDS = 0.5
ACK_TIMEOUT_SECONDS = 3
LOG_POSITION_TIMEOUT_SECONDS = 1
MAX_LOG_BYTES = 64 * 2**20
CONSUMER_NAME = "cuecard"
PULL_TIMEOUT_STATUS = "408"
PULL_SUBJECT_PREFIX = "$JS.API.CONSUMER.MSG.NEXT"
PULL_REQUEST_BODY = b'{"batch": 1, "expires": 1000000000}'


@contextmanager
def _translate_errors(action: str) -> Iterator[None]:
    try:
        with preserve_cancellation():
            yield
    except (NatsError, TimeoutError) as error:
        raise UnavailableError(f"{action}: {str(error) or 'timed out'}") from error


class _ReconnectingClient(Client):
    """Reconnects after any server error, where nats-py would close permanently."""

    async def _process_err(self, err_msg: str) -> None:
        if PERMISSIONS_ERR in err_msg:  # The server keeps the connection open.
            return await super()._process_err(err_msg)
        error = NatsError(f"nats: {err_msg.strip("'")}")
        await self._error_cb(error)
        return await self._process_op_err(error)


class NatsBus:
    """A `Bus` on a NATS connection that reconnects indefinitely."""

    def __init__(self, client: Client, address: str, recent_errors: Sequence[str]) -> None:
        self._client = client
        self._address = address
        self._recent_errors = recent_errors

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, ca_file: Path | None = None) -> AsyncIterator[Self]:
        client, address = _ReconnectingClient(), strip_credentials(url)
        uses_tls, recent_errors = url.startswith("tls://"), deque[str](maxlen=3)
        closing_task = None

        async def record_error(error: Exception) -> None:
            # nats-py swallows a cancellation during a refused connection, and retries forever.
            if (task := asyncio.current_task()) and task is not closing_task and task.cancelling():
                raise asyncio.CancelledError
            if (cause := str(error) or "no answer") not in recent_errors:
                recent_errors.append(cause)
                log.warning("NATS error", cause=cause)
            ERRORS.labels("bus").inc()

        async def clear_errors() -> None:
            recent_errors.clear()

        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
                await client.connect(
                    url,
                    tls=ssl.create_default_context(cafile=ca_file) if uses_tls else None,
                    error_cb=record_error,
                    reconnected_cb=clear_errors,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=RETRY_DELAY_SECONDS,  # type: ignore[arg-type]
                    ping_interval=5,
                )
        except (OSError, NatsError) as error:
            cause = str(error) or "; ".join(recent_errors) or "no answer"
            raise UnavailableError(f"Cannot connect to NATS at {address}: {cause}") from None
        try:
            yield cls(client, address, recent_errors)
        finally:
            closing_task = asyncio.current_task()
            await client.close()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected

    @property
    def reconnect_count(self) -> int:
        return self._client.stats["reconnects"]

    async def check_health(self) -> None:
        action = f"Cannot use NATS at {self._address}"
        if not self.is_connected:
            raise UnavailableError(f"{action}: {'; '.join(self._recent_errors) or 'disconnected'}")
        with _translate_errors(action):
            await self._client.flush()

    async def publish(self, subject: str, data: bytes) -> None:
        if self.is_connected:
            with preserve_cancellation():
                await self._client.publish(subject, data)

    async def request(self, subject: str, data: bytes, timeout: float) -> bytes:
        if not self.is_connected:
            raise UnavailableError("NATS is not connected")
        with _translate_errors(f"no answer on {subject}"):
            return (await self._client.request(subject, data, timeout)).data

    @asynccontextmanager
    async def subscribe(
        self, subject: str, *, group: str = "", limit: int = MAX_PENDING_MESSAGES
    ) -> AsyncIterator[Subscription]:
        subscription = Subscription(limit)

        async def enqueue_message(message: Msg) -> None:
            # Otherwise a sender could direct a response to a subject that it may not publish to.
            reply_to = "" if message.reply.startswith(("cuecard.", "$")) else message.reply
            subscription.enqueue(Delivery(message.subject, message.data, reply_to))

        with _translate_errors(f"cannot subscribe to {subject}"):
            nats_subscription = await self._client.subscribe(subject, group, enqueue_message)
        try:
            with _translate_errors(f"cannot subscribe to {subject}"):
                # The first PING overtakes the buffered SUB; only the second proves it arrived.
                await self._client.flush()
                await self._client.flush()
            yield subscription
        finally:
            with suppress(NatsError):
                await nats_subscription.unsubscribe()
            subscription.close()

    async def create_log(self, subject: str) -> None:
        with _translate_errors("NATS must have JetStream on (nats-server -js)"):
            await self._client.jetstream().add_stream(
                name=_build_stream_name(subject),
                subjects=[subject],
                retention=RetentionPolicy.WORK_QUEUE,
                max_bytes=MAX_LOG_BYTES,
                # Acknowledgments go to the publisher's reply subject, bypassing its permissions.
                no_ack=True,
            )

    async def get_log_position(self, subject: str) -> LogPosition:
        with _translate_errors(f"cannot read the position of {subject}"):
            jetstream = self._client.jetstream(timeout=LOG_POSITION_TIMEOUT_SECONDS)
            info = await jetstream.stream_info(_build_stream_name(subject))
        return LogPosition(_get_log_id(info), info.state.last_seq)

    async def consume_log(self, subject: str, handle: LogHandler) -> NoReturn:
        while True:
            # Recreating the stream also recovers from a server that restarted without its data.
            try:
                await self.create_log(subject)
                with _translate_errors(f"cannot read {subject}"):
                    await self._consume_until_disconnected(subject, handle)
            except UnavailableError as error:
                if self._client.is_closed:
                    raise UnavailableError("NATS closed the connection permanently") from error
                log.warning("log unavailable", cause=str(error))
                await asyncio.sleep(RETRY_DELAY_SECONDS)

    async def _consume_until_disconnected(self, subject: str, handle: LogHandler) -> None:
        reconnect_count = self.reconnect_count
        stream_name, inbox = _build_stream_name(subject), self._client.new_inbox()
        with preserve_cancellation():
            await self._client.jetstream().add_consumer(
                stream_name,
                durable_name=CONSUMER_NAME,
                max_ack_pending=1,
                ack_wait=ACK_TIMEOUT_SECONDS,
            )
        log_id = (await self.get_log_position(subject)).log_id
        subscription = await self._client.subscribe(inbox)
        try:
            # Avoid nats-py's `fetch`: it mistakes a publisher's `Status` header for the
            # server's, fails, and leaves the message blocking the log.
            while self.reconnect_count == reconnect_count:
                with preserve_cancellation():
                    await self._client.publish(
                        f"{PULL_SUBJECT_PREFIX}.{stream_name}.{CONSUMER_NAME}",
                        PULL_REQUEST_BODY,
                        inbox,
                    )
                    message = await subscription.next_msg(timeout=ACK_TIMEOUT_SECONDS)
                if message.reply:
                    await _handle_and_acknowledge(message, log_id, handle)
                elif (status := (message.headers or {}).get("Status")) != PULL_TIMEOUT_STATUS:
                    raise UnavailableError(f"JetStream returned status {status} for {subject}")
        finally:
            with suppress(NatsError):
                await subscription.unsubscribe()


async def _handle_and_acknowledge(message: Msg, log_id: str, handle: LogHandler) -> None:
    position = LogPosition(log_id, message.metadata.sequence.stream)
    handler_task = asyncio.ensure_future(handle(LoggedDelivery(message.data, position)))
    try:
        while not (await asyncio.wait([handler_task], timeout=ACK_TIMEOUT_SECONDS / 3))[0]:
            await message.in_progress()
        handler_task.result()
    except UnavailableError:
        await message.nak(delay=RETRY_DELAY_SECONDS)
    else:
        await message.ack()
    finally:
        handler_task.cancel()


def _get_log_id(info: StreamInfo) -> str:
    """Identify the stream by its creation time, which is only compared for equality."""
    return str(info.created)


def _build_stream_name(subject: str) -> str:
    return subject.replace(".", "_").upper()
