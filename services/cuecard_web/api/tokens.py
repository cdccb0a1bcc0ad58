"""The REST API for tokens and kiosks."""

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from cuecard.errors import NotFoundError
from cuecard.ids import Id
from cuecard_web.api.dependencies import Caller, Context, authenticate_caller
from cuecard_web.auth.authorization import build_unauthorized_error, extract_token
from cuecard_web.auth.tokens import (
    KIOSK_ID_PREFIX,
    PAIRING_CODE_TTL_SECONDS,
    Grant,
    Principal,
    Role,
)
from cuecard_web.resources import CallerResource, GrantResource, IssuedCode, IssuedToken

MAX_TOKEN_TTL_SECONDS = 366 * 24 * 3600


class _StrictBody(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewToken(_StrictBody):
    """A request to issue a token that is valid for `seconds`."""

    role: Role = "client"
    user: Id | None = None
    robot: Id | None = None
    seconds: float = Field(24 * 3600, gt=0, le=MAX_TOKEN_TTL_SECONDS)


class NewKiosk(_StrictBody):
    """A request to register a kiosk."""

    device: Id
    group: Id | None = None
    robot: Id | None = None


class PairingCode(_StrictBody):
    """A request to exchange a kiosk's pairing code for a token."""

    code: str = Field(max_length=200)


router = APIRouter(prefix="/v1")


@router.post("/tokens", status_code=201)
async def issue_token(context: Context, body: NewToken) -> IssuedToken:
    principal = Principal(role=body.role, user=body.user, robot=body.robot)
    return _build_issued_token(*await context.credentials.issue_secret(principal, body.seconds))


@router.get("/tokens")
async def list_tokens(context: Context) -> list[GrantResource]:
    grants = await context.credentials.list_grants()
    return [GrantResource.model_validate(grant) for grant in grants if not grant.device]


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(context: Context, token_id: Id) -> None:
    if not await context.credentials.revoke_grant(token_id):
        raise NotFoundError(f"There is no token {token_id}")


@router.post("/kiosks", status_code=201)
async def add_kiosk(context: Context, body: NewKiosk) -> IssuedCode:
    """Register a kiosk, which then opens `/?kiosk#pair=CODE`.

    The code is in the URL fragment, so that it appears in no server log.
    """
    principal = Principal(role="client", device=body.device, group=body.group, robot=body.robot)
    grant, code = await context.credentials.issue_secret(principal, PAIRING_CODE_TTL_SECONDS)
    return IssuedCode(code=code, **grant.model_dump())


@router.get("/kiosks")
async def list_kiosks(context: Context) -> list[GrantResource]:
    grants = await context.credentials.list_grants()
    return [GrantResource.model_validate(grant) for grant in grants if grant.device]


@router.delete("/kiosks/{device}", status_code=204)
async def revoke_kiosk(context: Context, device: Id) -> None:
    if not await context.credentials.revoke_grant(KIOSK_ID_PREFIX + device):
        raise NotFoundError(f"There is no kiosk '{device}'")


caller_router = APIRouter(prefix="/v1")
"""The routes for any caller with a token or a pairing code."""


@caller_router.get("/me")
async def describe_caller(caller: Caller) -> CallerResource:
    return CallerResource.model_validate(caller)


@caller_router.post("/me/renewal", dependencies=[Depends(authenticate_caller)])
async def renew_kiosk(context: Context, request: Request) -> IssuedToken:
    renewed = await context.credentials.renew_kiosk_token(extract_token(request))
    if renewed is None:
        raise HTTPException(403, "Only a kiosk's token renews itself.")
    return _build_issued_token(*renewed)


@caller_router.post("/pairing")
async def pair_kiosk(context: Context, pairing: PairingCode) -> IssuedToken:
    redeemed = await context.credentials.redeem_pairing_code(pairing.code)
    if redeemed is None:
        raise build_unauthorized_error(
            "This pairing link is wrong, used or expired. Ask for a new one."
        )
    return _build_issued_token(*redeemed)


def _build_issued_token(grant: Grant, token: str) -> IssuedToken:
    return IssuedToken(token=token, **grant.model_dump())
