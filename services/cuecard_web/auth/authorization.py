"""Authenticates callers, and checks which users and robots they may access."""

import secrets
from urllib.parse import unquote

from fastapi import HTTPException
from starlette.requests import HTTPConnection

from cuecard.errors import CuecardError, InvalidArgumentError
from cuecard.messages.vision import OPERATOR_SCOPE, IdentificationScope
from cuecard.settings import Settings
from cuecard.urls import is_loopback
from cuecard_web.auth.quotas import RequestRateLimiter
from cuecard_web.auth.tokens import TOKEN_PREFIX, CredentialRepository, Grant, Principal

# Browsers cannot set headers on a WebSocket, so OpenAI's clients send the token as a subprotocol.
TOKEN_SUBPROTOCOL = "openai-insecure-api-key."
MIN_TOKEN_CHARACTERS = 16


class Authorizer:
    """Resolves a request's token to a `Principal`, and applies the token's rate limit."""

    def __init__(self, settings: Settings, credentials: CredentialRepository) -> None:
        self._credentials = credentials
        self._rate_limiter = RequestRateLimiter(settings.requests_per_second)
        self._operator_token = settings.token.get_secret_value() if settings.token else ""
        if not is_loopback(settings.host) and len(self._operator_token) < MIN_TOKEN_CHARACTERS:
            raise CuecardError(
                f"CUECARD_HOST is {settings.host}, which other machines can reach: set "
                f"CUECARD_TOKEN to at least {MIN_TOKEN_CHARACTERS} random characters."
            )

    async def authenticate_caller(
        self, connection: HTTPConnection, *, is_rate_limited: bool = True
    ) -> Principal:
        token = extract_token(connection)
        is_operator_token = secrets.compare_digest(token.encode(), self._operator_token.encode())
        if token.startswith(TOKEN_PREFIX) and not is_operator_token:
            if grant := await self._credentials.verify_token(token):
                if is_rate_limited and grant.role != "operator":
                    await self._rate_limiter.charge_request(
                        grant.id, is_connection=connection.scope["type"] == "websocket"
                    )
                return grant
        # With no `CUECARD_TOKEN`, the server listens on loopback only.
        elif is_operator_token or not self._operator_token:
            return Principal(role="operator")
        raise build_unauthorized_error("The token is missing, wrong, expired or revoked.")


def get_caller_id(caller: Principal) -> str:
    """Return the id of the caller's token, or `operator` for `CUECARD_TOKEN`."""
    return caller.id if isinstance(caller, Grant) else "operator"


def authorize_user(caller: Principal, requested_user: str | None) -> str | None:
    """Return the session's user id, if `caller` may request it."""
    if caller.role != "operator" and requested_user not in (None, caller.user):
        raise InvalidArgumentError(f"This token was not issued for the user '{requested_user}'.")
    return requested_user or caller.user


def authorize_robot(
    caller: Principal, requested_robot: str | None, default_robot: str
) -> str | None:
    """Return the session's robot id, if `caller` may request it."""
    if caller.role == "operator":
        return requested_robot or caller.robot or default_robot
    if requested_robot not in (None, caller.robot):
        raise InvalidArgumentError(f"This token was not issued for the robot '{requested_robot}'.")
    return caller.robot


def get_recognition_scope(caller: Principal) -> IdentificationScope:
    """Return the set of users whose faces `caller` may identify."""
    if caller.role == "operator":
        return OPERATOR_SCOPE
    if caller.device:
        return IdentificationScope(holder="kiosk", name=caller.group)
    return IdentificationScope(holder="client", name=caller.user)


def extract_token(connection: HTTPConnection) -> str:
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(TOKEN_SUBPROTOCOL):
            return unquote(protocol.removeprefix(TOKEN_SUBPROTOCOL))
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def build_unauthorized_error(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
