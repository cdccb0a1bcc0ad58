"""The REST API for robots."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import FiniteFloat

from cuecard.bus.rpc import DEFAULT_REQUEST_TIMEOUT_SECONDS, send_hedged_request, send_request
from cuecard.cluster.lease import Lease
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import CuecardError, NotFoundError, UnavailableError
from cuecard.ids import Id
from cuecard.messages import robot as messages
from cuecard.messages.robot import (
    PLANNING_TIMEOUT_SECONDS,
    MapSnapshot,
    Proposal,
    RobotStatus,
    TaskSpec,
    TaskStatus,
)
from cuecard.runtime.context import Runtime
from cuecard.store import Store
from cuecard_web.api.dependencies import Context, MessageBus
from cuecard_web.robot_stop import send_stop_until_acknowledged

START_WINDOW_SECONDS = 60
STOP_TIMEOUT_SECONDS = 3
PROBE_TIMEOUT_SECONDS = 0.5
PLAN_HEDGE_DELAY_SECONDS = 5


async def _require_known_robot(store: Store, robot: str) -> None:
    """Raise 404 unless `robot` has a lease or a record, in which case it may only be down."""
    key = messages.build_robot_key(robot)
    with suppress(UnavailableError):
        if not (await store.get(key) or await Lease.is_held(store, key)):
            raise NotFoundError(f"There is no robot '{robot}'")


async def _explain_unavailability(context: Context, request: Request) -> AsyncIterator[None]:
    try:
        yield
    except UnavailableError as error:
        await _require_known_robot(context.runtime.store, robot := request.path_params["robot"])
        raise UnavailableError(f"The robot '{robot}' is not available: {error}") from None


router = APIRouter(prefix="/v1/robots/{robot}", dependencies=[Depends(_explain_unavailability)])
stop_router = APIRouter(prefix="/v1/robots/{robot}")
"""The stop route, for operators and for tokens that were issued for the robot."""


@router.get("")
async def describe_robot(bus: MessageBus, robot: Id) -> RobotStatus:
    return await send_request(bus, messages.DescribeRobot(robot=robot))


@router.get("/floor")
async def describe_floor(bus: MessageBus, robot: Id) -> MapSnapshot:
    return await send_request(bus, messages.GetMapSnapshot(robot=robot))


@router.put("/tasks/{task}")
async def plan_task(
    context: Context,
    bus: MessageBus,
    robot: Id,
    task: Id,
    order: TaskSpec,
    expires_at: FiniteFloat | None = None,
) -> Proposal:
    """Plan a task without starting it. The caller chooses the id, so a retry is idempotent."""
    if expires_at is None:
        expires_at = context.runtime.clock.now() + PLANNING_TIMEOUT_SECONDS + START_WINDOW_SECONDS
    request = messages.PlanTask(robot=robot, task=task, order=order, expires_at=expires_at)
    # A replica that is losing its lease may drop a request, and the timeout is long.
    timeout = PLANNING_TIMEOUT_SECONDS + DEFAULT_REQUEST_TIMEOUT_SECONDS
    return await send_hedged_request(
        bus, request, timeout, max_failures=1, hedge_delay=PLAN_HEDGE_DELAY_SECONDS
    )


@router.post("/tasks/{task}/start")
async def start_task(bus: MessageBus, robot: Id, task: Id) -> TaskStatus:
    return await send_request(bus, messages.StartTask(robot=robot, task=task))


@router.post("/tasks/{task}/heartbeat")
async def send_heartbeat(bus: MessageBus, robot: Id, task: Id) -> TaskStatus:
    """Keep a task running. It ends after 0.8 s without a heartbeat."""
    return await send_request(bus, messages.TaskHeartbeat(robot=robot, task=task))


@router.delete("/tasks/{task}", status_code=204)
async def cancel_task(bus: MessageBus, robot: Id, task: Id) -> None:
    await send_request(bus, messages.CancelTask(robot=robot, task=task))


@router.post("/reset")
async def reset_robot(bus: MessageBus, robot: Id, world: bool = False) -> RobotStatus:
    return await send_request(bus, messages.ResetRobot(robot=robot, world=world))


async def _probe_robot(runtime: Runtime, robot: str) -> None:
    """Check that `robot` exists, concurrently with the stop so a slow store cannot delay it."""
    try:
        await send_request(runtime.bus, messages.DescribeRobot(robot=robot), PROBE_TIMEOUT_SECONDS)
    except CuecardError:
        await _require_known_robot(runtime.store, robot)


@stop_router.post("/stop")
async def stop_robot(context: Context, bus: MessageBus, robot: Id, request: Request) -> RobotStatus:
    """Stop the robot, and respond once it is stationary. Retry after a 503."""
    caller = await context.authorizer.authenticate_caller(request, is_rate_limited=False)
    if caller.role != "operator" and caller.robot != robot:
        raise HTTPException(403, f"This token was not issued for the robot '{robot}'.")
    try:
        async with (
            asyncio.timeout(STOP_TIMEOUT_SECONDS),
            run_in_background(_probe_robot(context.runtime, robot)),
        ):
            status = await send_stop_until_acknowledged(bus, robot)
    except TimeoutError:
        raise UnavailableError(f"The robot '{robot}' has not confirmed the stop.") from None
    return status
