"""The REST API for users: profiles, results and erasure."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from cuecard.bus.rpc import send_request
from cuecard.erasures import Erasure
from cuecard.errors import NotFoundError
from cuecard.ids import Id
from cuecard.messages.users import (
    DescribeUser,
    ListUsers,
    Profile,
    SaveProfile,
    ScenarioResult,
    SearchUsers,
    UserPage,
    UserView,
)
from cuecard_web.api.body_validation import reject_lone_surrogates
from cuecard_web.api.dependencies import Context, MessageBus
from cuecard_web.api.preconditions import RequestPrecondition, set_entity_tag
from cuecard_web.auth.sign_in_codes import SignInCodeRepository
from cuecard_web.user_data.export import PersonExport, export_user_data, fetch_results
from cuecard_web.user_data.results_csv import open_csv_stream

SEARCH_TIMEOUT_SECONDS = 30

router = APIRouter(prefix="/v1", dependencies=[Depends(reject_lone_surrogates)])


@router.get("/users")
async def list_users(bus: MessageBus) -> list[Id]:
    users: list[str] = []
    while page := (await send_request(bus, ListUsers(after=users[-1] if users else ""))).users:
        users += page
    return users


@router.get("/user-search")
async def search_users(
    bus: MessageBus,
    query: Annotated[str, Query(max_length=200)] = "",
    after: Annotated[str, Query(max_length=64)] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> UserPage:
    """List users whose id or name has each word of `query`, ordered by id, from `after`."""
    request = SearchUsers(query=query, after=after, limit=limit)
    return await send_request(bus, request, SEARCH_TIMEOUT_SECONDS)


@router.get("/users/{user}")
async def describe_user(bus: MessageBus, user: Id, response: Response) -> UserView:
    view = await send_request(bus, DescribeUser(user=user))
    set_entity_tag(response, view.revision)
    return view


@router.put("/users/{user}")
async def save_profile(
    context: Context,
    bus: MessageBus,
    user: Id,
    profile: Profile,
    precondition: RequestPrecondition,
    response: Response,
) -> UserView:
    await context.eraser.require_not_pending(user, writes_face=False)
    view = await send_request(
        bus, SaveProfile(user=user, profile=profile, precondition=precondition)
    )
    set_entity_tag(response, view.revision)
    return view


@router.delete("/users/{user}", status_code=204)
async def forget_user(context: Context, user: Id) -> None:
    """End the user's visits, and erase their data from every service."""
    if not await context.eraser.erase_user(user):
        raise NotFoundError(f"Nothing is known of a user '{user}'")


@router.get("/erasures")
async def list_erasures(context: Context) -> list[Erasure]:
    """List the erasures that a service has yet to confirm."""
    return await context.eraser.list_pending()


@router.get("/users/{user}/export")
async def export_user(context: Context, user: Id) -> PersonExport:
    return await export_user_data(context.runtime, user)


@router.post("/users/{user}/code", status_code=201)
async def issue_code(context: Context, bus: MessageBus, user: Id) -> dict[str, str]:
    """Issue a sign-in code, which replaces any previous one."""
    await send_request(bus, DescribeUser(user=user))
    code = await SignInCodeRepository(context.runtime.store).issue_code(user)
    return {"user": user, "code": code}


@router.get("/results")
async def list_results(bus: MessageBus, user: Id | None = None) -> list[ScenarioResult]:
    return await fetch_results(bus, user)


@router.get("/results.csv", response_class=Response)
async def export_results(bus: MessageBus, user: Id | None = None) -> Response:
    return StreamingResponse(await open_csv_stream(bus, user), media_type="text/csv")
