"""Typed messaging over a bus: publishing, request-reply, hedging and session inboxes."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import chain
from typing import Any, cast

from pydantic import ValidationError
from structlog.contextvars import bound_contextvars

from cuecard.bus import Bus, Delivery, Subscription
from cuecard.concurrency.moving_average import MovingAverage
from cuecard.concurrency.tasks import open_task_spawner, run_in_background
from cuecard.concurrency.token_bucket import TokenBucket
from cuecard.errors import (
    ERROR_TYPES_BY_CODE,
    CuecardError,
    HandlerStoppedError,
    InvalidArgumentError,
    UnavailableError,
    format_validation_error,
)
from cuecard.messages.base import (
    EmptyResponse,
    ErrorResponse,
    Message,
    Payload,
    Request,
    SessionMessage,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard.observability.redaction import build_log_fields

DEFAULT_REQUEST_TIMEOUT_SECONDS = 5.0
RETRY_DELAY_SECONDS = 0.2
MAX_HEDGES_PER_SECOND = 40
# NATS picks a replica at random. With two replicas, one copy hits the frozen one too often.
HEDGE_COPY_COUNT = 2
HEDGE_LATENCY_FACTOR = 3
MAX_ADAPTIVE_HEDGE_DELAY_SECONDS = 2
MAX_CONCURRENT_REQUESTS = 64
MAX_BUS_MESSAGE_BYTES = 2**20  # The default `max_payload` of NATS.
ERROR_RESPONSE_HEADER = b"ERROR\n"
"""Precedes an `ErrorResponse`. Every other response starts with a JSON object."""


async def publish_message(bus: Bus, message: Message) -> None:
    await bus.publish(message.subject, message.encode())


async def send_request[ResponseT: Payload](
    bus: Bus, request: Request[ResponseT], timeout: float = DEFAULT_REQUEST_TIMEOUT_SECONDS
) -> ResponseT:
    data = await bus.request(request.subject, request.encode(), timeout)
    if data.startswith(ERROR_RESPONSE_HEADER):
        error = ErrorResponse.decode(data.removeprefix(ERROR_RESPONSE_HEADER))
        raise ERROR_TYPES_BY_CODE[error.code](error.message)
    return cast(ResponseT, request.response_type.decode(data))


# Rate-limits this process's hedges, which would otherwise overload a service that is only busy.
_hedge_rate_limit = TokenBucket(burst_seconds=1)
# The latency of answered attempts. A busy service raises it, and a frozen replica does not.
_latency_by_request_type = defaultdict[type, MovingAverage](
    lambda: MovingAverage(0, window_units=3)
)


async def send_hedged_request[ResponseT: Payload](
    bus: Bus,
    request: Request[ResponseT],
    timeout: float,
    *,
    max_failures: int | None = None,
    hedge_delay: float = 0.25,
) -> ResponseT:
    """Send an idempotent `request` repeatedly, and return the first response.

    A frozen replica stays in its queue group, so the request is sent again after `hedge_delay`
    seconds without a response, or later if recent responses were slow. An `UnavailableError` is
    retried until `timeout`. With `max_failures`, retries do not wait for a replica to start, and
    stop after that many errors.
    """
    results: asyncio.Queue[ResponseT | CuecardError] = asyncio.Queue()
    clock, failure_count, is_hedging = asyncio.get_running_loop().time, 0, False
    deadline = clock() + timeout
    result: ResponseT | CuecardError = UnavailableError(f"no answer on {request.subject}")
    latency = _latency_by_request_type[type(request)]
    adaptive_delay = min(HEDGE_LATENCY_FACTOR * latency.value, MAX_ADAPTIVE_HEDGE_DELAY_SECONDS)
    hedge_delay = max(hedge_delay, adaptive_delay)

    async def send_attempt() -> None:
        try:
            sent_at = clock()
            results.put_nowait(await send_request(bus, request, timeout))
            latency.record(clock() - sent_at)
        except CuecardError as error:
            results.put_nowait(error)

    async with open_task_spawner() as spawn:
        while (remaining_seconds := deadline - clock()) > 0 and failure_count != max_failures:
            for _ in range(HEDGE_COPY_COUNT if is_hedging else 1):
                if not is_hedging or _hedge_rate_limit.try_consume(1 / MAX_HEDGES_PER_SECOND):
                    spawn(send_attempt())
            is_hedging = True
            try:
                async with asyncio.timeout(min(hedge_delay, remaining_seconds)):
                    result = await results.get()
            except TimeoutError:
                hedge_delay *= 1.2
                continue
            if not isinstance(result, UnavailableError):
                break
            is_hedging = False
            failure_count += not isinstance(result, HandlerStoppedError)
            await asyncio.sleep(0 if max_failures else RETRY_DELAY_SECONDS)
    if isinstance(result, CuecardError):
        raise result
    return result


@asynccontextmanager
async def serve_requests[RequestT: Request[Any]](
    bus: Bus,
    request_type: type[RequestT],
    handle: Callable[[RequestT], Awaitable[Payload]],
    **subject_ids: str,
) -> AsyncIterator[None]:
    """Handle requests of `request_type`, in a queue group with the other replicas."""
    semaphore = asyncio.Semaphore(MAX_CONCURRENT_REQUESTS)

    unanswered: set[Delivery] = set()

    async def respond(delivery: Delivery) -> None:
        try:
            await _send_response(
                bus, delivery, await _handle_request(request_type, handle, delivery.data)
            )
            unanswered.discard(delivery)
        finally:
            semaphore.release()

    async def respond_to_all(subscription: Subscription) -> None:
        async with asyncio.TaskGroup() as tasks:
            async for delivery in subscription:
                unanswered.add(delivery)
                await semaphore.acquire()
                tasks.create_task(respond(delivery))

    subject = request_type.topic.format(**subject_ids)
    async with bus.subscribe(subject, group="cuecard") as subscription:
        try:
            async with run_in_background(respond_to_all(subscription)):
                yield
        finally:  # Otherwise these callers would wait for their timeouts.
            data = _encode_error(HandlerStoppedError(f"the handler of {subject} has stopped"))
            for delivery in chain(unanswered, subscription.drain()):
                await _send_response(bus, delivery, data)


async def _send_response(bus: Bus, delivery: Delivery, data: bytes) -> None:
    if delivery.reply_to:
        await bus.publish(delivery.reply_to, data)


async def _handle_request[RequestT: Request[Any]](
    request_type: type[RequestT], handle: Callable[[RequestT], Awaitable[Payload]], data: bytes
) -> bytes:
    try:
        request = request_type.decode(data)
    except ValidationError as error:
        ERRORS.labels("message").inc()
        return _encode_error(InvalidArgumentError(format_validation_error(error)))
    with bound_contextvars(session=getattr(request, "session", None)):
        try:
            if len(response := (await handle(request)).encode()) > MAX_BUS_MESSAGE_BYTES:
                raise InvalidArgumentError(
                    f"The response is too large for the bus ({MAX_BUS_MESSAGE_BYTES} bytes at most)"
                )
            return response
        except CuecardError as error:
            return _encode_error(error)
        except Exception as error:
            ERRORS.labels("handler").inc()
            log.error("request failed", request=request_type.__name__, **build_log_fields(error))
            return _encode_error(CuecardError(f"{request_type.__name__} failed; see the log"))


def _encode_error(error: CuecardError) -> bytes:
    return ERROR_RESPONSE_HEADER + ErrorResponse(code=error.code, message=str(error)).encode()


async def consume_session_inbox(
    bus: Bus, inbox: Subscription, handle: Callable[[SessionMessage], Awaitable[None]]
) -> None:
    """Handle a session's messages in order, dropping those with a stale sender epoch."""
    epochs_by_sender: dict[str, int] = {}
    async for delivery in inbox:
        try:
            message_type = SessionMessage.kinds[delivery.subject.rpartition(".")[2]]
            message = message_type.decode(delivery.data)
        except KeyError, ValidationError:
            ERRORS.labels("message").inc()
            log.warning("malformed message dropped", subject=delivery.subject)
            continue
        if message.epoch >= epochs_by_sender.get(message.sender, 0):
            epochs_by_sender[message.sender] = message.epoch
            await handle(message)
        await _send_response(bus, delivery, EmptyResponse().encode())
