"""Creates clients for OpenAI-compatible servers, and translates their errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx2
import openai
from pydantic import SecretStr
from websockets.exceptions import ConnectionClosed, WebSocketException

from cuecard.errors import AccountError, CuecardError, ModelError, ModelRequestRejectedError
from cuecard.observability.redaction import select_error_codes
from cuecard.settings import Settings
from cuecard.urls import strip_credentials

CONNECT_TIMEOUT_SECONDS = 3
CLIENT_TIMEOUT = openai.Timeout(60, connect=CONNECT_TIMEOUT_SECONDS)
ACCOUNT_ERROR_CODES = (
    "insufficient_quota",
    "invalid_api_key",
    "account_deactivated",
    "billing_hard_limit_reached",
)
MAX_TEXT_CHARACTERS = 300
_CONTEXT_HINT = "the prompt exceeds the model's context; lower CUECARD_PROMPT_TOKENS"
ERROR_HINTS: dict[str | int | None, str] = {
    "context_length_exceeded": _CONTEXT_HINT,
    "exceed_context_size_error": _CONTEXT_HINT,
    "insufficient_quota": "the account has no credit left",
    400: "it rejects the request; `cuecard doctor` shows its answer to a test request",
    401: "it rejects the API key",
    403: "the API key lacks the permission",
    404: "it has no such model or endpoint",
    429: "it limits the rate of requests",
    500: "its own log has the cause",
    503: "it is overloaded or still loading",
}
"""Maps an error code or an HTTP status to a hint for the operator."""

_is_server_text_allowed = ContextVar("is_server_text_allowed", default=False)


class UnreachableError(ModelError):
    """The connection to a server was refused or lost."""


class ServerTimeoutError(ModelError):
    """A server did not answer in time."""


class InvalidRequestError(ModelRequestRejectedError):
    """A server rejected one request, and may accept others."""


def create_api_client(url: str | None, api_key: SecretStr | None) -> openai.AsyncOpenAI:
    """Create a client without automatic retries, which would also repeat after account errors."""
    # Without an explicit key, the client would send OPENAI_API_KEY to this server.
    key_text = api_key.get_secret_value().strip() if api_key else "none"
    return openai.AsyncOpenAI(base_url=url, api_key=key_text, timeout=CLIENT_TIMEOUT, max_retries=0)


def create_openai_client(settings: Settings) -> openai.AsyncOpenAI:
    assert settings.backend == "openai", "an API key must not be used unless backend='openai'"
    if settings.openai_api_key is None:
        raise CuecardError("CUECARD_BACKEND=openai needs a key in CUECARD_OPENAI_API_KEY.")
    return create_api_client(settings.openai_url, settings.openai_api_key)


@contextmanager
def allow_server_text() -> Iterator[None]:
    """Include a server's own error text, in a block whose requests hold no user input."""
    token = _is_server_text_allowed.set(True)
    try:
        yield
    finally:
        _is_server_text_allowed.reset(token)


def build_error(
    subject: str, client: openai.AsyncOpenAI, cause: str, error_type: type[ModelError] = ModelError
) -> ModelError:
    """Name the server of `client` and the `cause`, which must hold none of the server's text."""
    return error_type(f"{subject} at {strip_credentials(str(client.base_url))} failed: {cause}")


def build_server_error(
    subject: str, client: openai.AsyncOpenAI, body: object, status: int | None = None
) -> ModelError:
    """Describe a server's error `body` by `status` and codes, since its text can quote input."""
    fields = body if isinstance(body, dict) else {"message": body}
    codes = select_error_codes(fields.get("code"), fields.get("type"))
    cause = ", ".join([f"HTTP {status}", *codes] if status else codes) or "an error without a code"
    if _is_server_text_allowed.get() and (text := str(fields.get("message") or "")):
        # Some servers quote the key that they reject.
        text = text.replace(client.api_key, "…") if client.api_key != "none" else text
        cause += f": {text[:MAX_TEXT_CHARACTERS]}"
    elif hint := next(filter(None, map(ERROR_HINTS.get, [*codes, status])), None):
        cause += f" ({hint})"
    error_type = ModelError
    if status == httpx2.codes.UNAUTHORIZED or any(code in ACCOUNT_ERROR_CODES for code in codes):
        error_type = AccountError
    elif status in (400, 413, 422):
        error_type = InvalidRequestError
    elif status in (403, 404, 410):
        error_type = ModelRequestRejectedError
    return build_error(subject, client, cause, error_type)


@contextmanager
def translate_errors(subject: str, client: openai.AsyncOpenAI) -> Iterator[None]:
    """Raise a failed request as a `ModelError`, without the exception that may quote input."""
    try:
        yield
    except openai.APITimeoutError, httpx2.TimeoutException:
        raise build_error(subject, client, "the request timed out", ServerTimeoutError) from None
    except (openai.APIConnectionError, httpx2.HTTPError, WebSocketException) as error:
        cause = _describe_connection_error(error)
        raise build_error(subject, client, cause, UnreachableError) from None
    except openai.APIError as error:
        status = getattr(error, "status_code", None)
        raise build_server_error(subject, client, error.body, status) from None
    except (openai.OpenAIError, LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"its answer is malformed ({type(error).__name__})"
        raise build_error(subject, client, cause) from None


def _describe_connection_error(error: BaseException) -> str:
    """Use only the operating system's text: a protocol error quotes the bytes that it read."""
    if isinstance(error, ConnectionClosed) and error.rcvd:
        return f"it closed the connection with code {error.rcvd.code}"
    while not getattr(error, "errno", None) and (cause := error.__cause__ or error.__context__):
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"the connection failed ({type(error).__name__})"
