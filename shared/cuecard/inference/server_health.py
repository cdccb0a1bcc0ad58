"""Tracks the health of a model server, from real requests and from unbilled pings."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NoReturn, Self

import openai

from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import ModelError
from cuecard.inference.openai_client import (
    ACCOUNT_ERROR_CODES,
    InvalidRequestError,
    UnreachableError,
    build_error,
    translate_errors,
)

PING_INTERVAL_SECONDS = 3
HTTPS_PING_INTERVAL_SECONDS = 30
"""For hosted APIs, which limit the rate of requests."""
PING_TIMEOUT_SECONDS = 15
FAILURE_TTL_SECONDS = 60
"""A process that is not ready may get no requests, so a failure must expire without one."""
UNAVAILABLE_STATUSES = (502, 503, 504)


class ServerHealth:
    """Remembers the outcome of the last request and the last ping, so `check` never waits."""

    def __init__(self) -> None:
        self._is_pinging = False
        self._connection_failure: str | None = None
        self._request_failure: str | None = None
        self._request_failure_expires_at = 0.0

    @classmethod
    @asynccontextmanager
    async def open(cls, subject: str, client: openai.AsyncOpenAI) -> AsyncIterator[Self]:
        """Ping the server of `client` for the length of the block."""
        health = cls()
        health._is_pinging = True
        async with run_in_background(health._ping_forever(subject, client)):
            yield health

    async def check(self) -> None:
        """Raise `ModelError` if the server is unreachable, or its last request failed."""
        if self._connection_failure:
            raise ModelError(self._connection_failure)
        is_recent = asyncio.get_running_loop().time() < self._request_failure_expires_at
        if self._request_failure and is_recent:
            raise ModelError(self._request_failure)

    def record_success(self) -> None:
        self._connection_failure = self._request_failure = None

    def record_failure(self, error: ModelError) -> None:
        if isinstance(error, UnreachableError) and self._is_pinging:  # The next ping clears it.
            self._connection_failure = str(error)
        elif not isinstance(error, InvalidRequestError):  # One user's input could cause that.
            now = asyncio.get_running_loop().time()
            self._request_failure = str(error)
            self._request_failure_expires_at = now + FAILURE_TTL_SECONDS

    @contextmanager
    def record_outcome(self) -> Iterator[None]:
        """Record the block as one request."""
        try:
            yield
        except ModelError as error:
            self.record_failure(error)
            raise
        self.record_success()

    async def _ping_forever(self, subject: str, client: openai.AsyncOpenAI) -> NoReturn:
        is_https = client.base_url.scheme == "https"
        while True:
            try:
                await _ping_server(subject, client)
                self._connection_failure = None
            except ModelError as error:
                self._connection_failure = str(error)
            await asyncio.sleep(HTTPS_PING_INTERVAL_SECONDS if is_https else PING_INTERVAL_SECONDS)


async def _ping_server(subject: str, client: openai.AsyncOpenAI) -> None:
    """List the models. A server without that endpoint, or a key without that right, still works."""
    try:
        async with asyncio.timeout(PING_TIMEOUT_SECONDS):
            with translate_errors(subject, client):
                try:
                    await client.get("/models", cast_to=bytes)
                except openai.APIStatusError as error:
                    is_unavailable = error.status_code in UNAVAILABLE_STATUSES
                    if is_unavailable or error.code in ACCOUNT_ERROR_CODES:
                        raise
    except TimeoutError:
        raise build_error(subject, client, f"no answer in {PING_TIMEOUT_SECONDS} s") from None
