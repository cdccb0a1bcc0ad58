"""Clients for a running server's REST API and Realtime WebSocket."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx2
from tenacity import retry, retry_if_exception_type, wait_fixed
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from cuecard.errors import (
    ConflictError,
    CuecardError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
)
from cuecard.settings import Settings

type RealtimeEvent = dict[str, Any]
CLOSED_MESSAGE = "The server closed the connection."
DELIBERATE_CLOSE_CODES = (1000, 1008)
LIVENESS_TIMEOUT_SECONDS = 1.4
RECONNECT_DELAY_SECONDS = 0.2
RESUME_TIMEOUT_SECONDS = 60
ERROR_TYPES_BY_STATUS: dict[int, type[CuecardError]] = {
    404: NotFoundError,
    409: ConflictError,
    412: FailedPreconditionError,
    **dict.fromkeys((429, 502, 503), UnavailableError),
}


class NoServerError(UnavailableError):
    """No server accepts a connection at `CUECARD_URL`."""

    def __init__(self, settings: Settings, cause: Exception) -> None:
        super().__init__(
            f"No Cuecard answers at {settings.url} ({cause}). "
            "Start one with `cuecard up`, or set CUECARD_URL."
        )


def send_rest_request(
    settings: Settings,
    path: str,
    body: object = None,
    method: str = "",
    images: Sequence[Path] = (),
    timeout: float = 15,
    headers: dict[str, str] | None = None,
) -> Any:
    """Send a request to `/v1/{path}`. With `images`, `body` is sent as multipart form fields."""
    body_keyword = "data" if images else "content" if isinstance(body, bytes) else "json"
    body_argument: dict[str, Any] = {body_keyword: body}
    try:
        with ExitStack() as stack:
            files = [
                ("picture", (str(image), stack.enter_context(image.open("rb")))) for image in images
            ]
            response = _get_http_client().request(
                method or ("GET" if body is None else "POST"),
                f"{settings.url.rstrip('/')}/v1/{path}",
                files=files or None,
                headers=_build_auth_headers(settings) | (headers or {}),
                timeout=120 if images else timeout,
                **body_argument,
            )
    except OSError as error:
        raise InvalidArgumentError(f"{error.filename}: {error.strerror}") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise NoServerError(settings, error) from None
    if not response.is_success:
        raise _build_http_error(response.status_code, response.content)
    is_json = response.content and "json" in response.headers.get("content-type", "")
    return response.json() if is_json else response.text


@cache
def _get_http_client() -> httpx2.Client:
    return httpx2.Client()


class RealtimeClient:
    """A Realtime WebSocket client. With `resume="new"`, `receive` reconnects after a drop."""

    def __init__(self, settings: Settings, query: dict[str, str], socket: ClientConnection) -> None:
        self._settings, self._query, self._socket = settings, query, socket
        self._is_connected = asyncio.Event()
        self._is_connected.set()
        self._last_session_update: str | None = None

    @property
    def _can_resume(self) -> bool:
        return self._query.get("resume", "new") != "new"

    async def send(self, event_type: str, **fields: object) -> None:
        text = json.dumps({"type": event_type, **fields})
        if event_type == "session.update":
            self._last_session_update = text
        await self._is_connected.wait()
        try:
            await self._socket.send(text)
        except ConnectionClosed:
            if not self._can_resume:
                raise UnavailableError(CLOSED_MESSAGE) from None

    async def send_audio(self, pcm: bytes) -> None:
        if self._is_connected.is_set():  # Late audio is useless.
            await self.send("input_audio_buffer.append", audio=base64.b64encode(pcm).decode())

    async def send_text(self, text: str) -> None:
        content = [{"type": "input_text", "text": text}]
        item = {"type": "message", "role": "user", "content": content}
        await self.send("conversation.item.create", item=item)
        await self.send("response.create")

    async def receive(self) -> RealtimeEvent:
        try:
            event: RealtimeEvent = json.loads(await self._socket.recv())
        except ConnectionClosed:
            if not self._can_resume or self._socket.close_code in DELIBERATE_CLOSE_CODES:
                raise UnavailableError(CLOSED_MESSAGE) from None
            return await self._resume_session()
        if event["type"] == "cuecard.resumable":
            self._query["resume"] = event["key"]
        return event

    async def close(self, code: int = 1000) -> None:
        """Close the socket. With a `code` other than 1000, the server keeps a resumable session."""
        await self._socket.close(code)

    async def _resume_session(self) -> RealtimeEvent:
        self._is_connected.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(RESUME_TIMEOUT_SECONDS):
                event = await self._reconnect()
                self._is_connected.set()
                return event
        raise UnavailableError(CLOSED_MESSAGE)

    @retry(
        retry=retry_if_exception_type((UnavailableError, ConnectionClosed)),
        wait=wait_fixed(RECONNECT_DELAY_SECONDS),
    )
    async def _reconnect(self) -> RealtimeEvent:
        self._socket = await _connect_websocket(
            self._settings, self._query, LIVENESS_TIMEOUT_SECONDS
        )
        event: RealtimeEvent = json.loads(await self._socket.recv())
        if event["type"] != "session.created":
            await self._socket.close()
            is_transient = event["error"]["code"] == "unavailable"
            raise (UnavailableError if is_transient else CuecardError)(event["error"]["message"])
        if self._last_session_update:
            await self._socket.send(self._last_session_update)
        return event


@asynccontextmanager
async def open_realtime(settings: Settings, **query: str | None) -> AsyncIterator[RealtimeClient]:
    parameters = {name: value for name, value in query.items() if value is not None}
    client = RealtimeClient(
        settings, parameters, await _connect_websocket(settings, parameters, 10)
    )
    try:
        yield client
    finally:
        await client.close()


async def _connect_websocket(
    settings: Settings, query: dict[str, str], open_timeout: float
) -> ClientConnection:
    url = f"{settings.url.rstrip('/').replace('http', 'ws', 1)}/v1/realtime?{urlencode(query)}"
    ping_timeout = LIVENESS_TIMEOUT_SECONDS if "resume" in query else 20
    try:
        return await connect(
            url,
            additional_headers=_build_auth_headers(settings),
            compression=None,
            open_timeout=open_timeout,
            ping_interval=ping_timeout / 5,  # A frozen server is noticed up to this much later.
            ping_timeout=ping_timeout,
            close_timeout=ping_timeout / 10,
        )
    except InvalidStatus as error:
        raise _build_http_error(error.response.status_code, bytes(error.response.body)) from None
    except (OSError, WebSocketException) as error:
        raise NoServerError(settings, error) from None


def _build_auth_headers(settings: Settings) -> dict[str, str]:
    token = settings.token
    return {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}


def _build_http_error(status: int, body: bytes) -> CuecardError:
    try:
        detail = json.loads(body)["detail"]
    except ValueError, KeyError, TypeError:
        detail = f"The server returned HTTP {status}: {body[:200].decode(errors='replace')}"
    error_type = ERROR_TYPES_BY_STATUS.get(
        status, InvalidArgumentError if status < 500 else CuecardError
    )
    return error_type(f"{detail} Check CUECARD_TOKEN." if status == 401 else detail)
