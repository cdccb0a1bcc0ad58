"""The REST API for live sessions."""

import asyncio
from itertools import batched

from fastapi import APIRouter, Depends

from cuecard.bus import Subscription
from cuecard.bus.rpc import publish_message, send_request
from cuecard.cluster.session_presence import SessionPresence
from cuecard.errors import InvalidArgumentError, NotFoundError, UnavailableError
from cuecard.ids import Id, generate_id
from cuecard.messages.scenario_changes import ScenarioChange, ScenarioChanged, ScenarioRejected
from cuecard.messages.sessions import BeginVisit, DescribeSession, DisconnectSession, ListSessions
from cuecard.messages.turn_traces import DescribeTurn, ListTurns, TurnDetail, TurnSummary
from cuecard.schema.base import StrictModel
from cuecard_web.api.body_validation import reject_lone_surrogates
from cuecard_web.api.dependencies import Context, MessageBus
from cuecard_web.resources import LiveSessionResource, SessionResource
from cuecard_web.sessions import lifecycle

CHANGE_TIMEOUT_SECONDS = 10
DISCONNECT_TIMEOUT_SECONDS = 1
PAGE_SIZE = 1000


class Visitor(StrictModel):
    """The user of a new visit, or null for an anonymous one."""

    user: Id | None = None


router = APIRouter(prefix="/v1", dependencies=[Depends(reject_lone_surrogates)])


async def _require_live_session(context: Context, session: Id) -> None:
    if await context.runtime.store.get(SessionPresence.build_key(session)) is None:
        raise NotFoundError(f"There is no live session {session}")


@router.get("/sessions")
async def list_sessions(context: Context, bus: MessageBus) -> list[LiveSessionResource]:
    presences = await SessionPresence.load_all(context.runtime.store)
    presences.sort(key=lambda presence: presence.opened_at)
    fields_by_session = {presence.session: dict(presence) for presence in presences}
    return [
        LiveSessionResource.model_validate(fields_by_session[summary.session] | dict(summary))
        for page in batched(fields_by_session, PAGE_SIZE, strict=False)
        for summary in (await send_request(bus, ListSessions(sessions=list(page)))).sessions
    ]


@router.get("/sessions/{session}")
async def describe_session(context: Context, bus: MessageBus, session: Id) -> SessionResource:
    await _require_live_session(context, session)
    return SessionResource.model_validate(await send_request(bus, DescribeSession(session=session)))


@router.delete("/sessions/{session}", status_code=204)
async def end_session(context: Context, bus: MessageBus, session: Id) -> None:
    await _require_live_session(context, session)
    try:
        await send_request(bus, DisconnectSession(session=session), DISCONNECT_TIMEOUT_SECONDS)
    except UnavailableError:  # The client is disconnected, or is disconnecting.
        await lifecycle.close_session(context.runtime, session)


@router.post("/sessions/{session}/visits")
async def begin_visit(
    context: Context, bus: MessageBus, session: Id, visitor: Visitor
) -> SessionResource:
    """End the current visit, and start one for `user` or for an anonymous user."""
    await _require_live_session(context, session)
    view = await send_request(bus, BeginVisit(session=session, user=visitor.user))
    return SessionResource.model_validate(view)


@router.get("/sessions/{session}/turns")
async def list_turns(bus: MessageBus, session: Id) -> list[TurnSummary]:
    return (await send_request(bus, ListTurns(session=session))).turns


@router.get("/sessions/{session}/turns/{turn}")
async def describe_turn(bus: MessageBus, session: Id, turn: Id) -> TurnDetail:
    """Return the exact prompt and state of a turn, by its turn id or response id."""
    return await send_request(bus, DescribeTurn(session=session, turn=turn))


@router.post("/scenario-changes")
async def change_scenario(bus: MessageBus, change: ScenarioChange) -> ScenarioChanged:
    """Publish a scenario change on the bus, and wait for its result."""
    published = change.model_copy(update={"id": generate_id("c")})
    async with bus.subscribe("cuecard.scenario.*") as subscription:
        await publish_message(bus, published)
        try:
            async with asyncio.timeout(CHANGE_TIMEOUT_SECONDS):
                result = await _wait_for_result(published, subscription)
        except TimeoutError:
            raise UnavailableError("The change has no answer yet; it may still apply.") from None
    return result.model_copy(update={"id": change.id})


async def _wait_for_result(change: ScenarioChange, subscription: Subscription) -> ScenarioChanged:
    while True:
        delivery = await anext(subscription)
        if delivery.subject == ScenarioChanged.topic:
            if (changed := ScenarioChanged.decode(delivery.data)).id == change.id:
                return changed
        elif delivery.subject == ScenarioRejected.topic:  # noqa: SIM102
            if (rejected := ScenarioRejected.decode(delivery.data)).id == change.id:
                raise InvalidArgumentError(rejected.reason)
