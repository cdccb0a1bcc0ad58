"""Elects the replica that controls a robot, and serves that robot's requests on the leader."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Any, NoReturn

from structlog.contextvars import bind_contextvars

from cuecard.bus import Subscription
from cuecard.bus.rpc import serve_requests
from cuecard.cluster.lease import Lease
from cuecard.concurrency.tasks import open_task_spawner, run_until_first_completes
from cuecard.errors import CuecardError, UnavailableError
from cuecard.messages import robot as messages
from cuecard.messages.robot import MapSnapshot, RobotStatus, StopRobot, build_robot_key
from cuecard.observability.logging import log
from cuecard.runtime.context import Runtime
from cuecard.store import load_record
from cuecard_robot.control.controller import RobotController
from cuecard_robot.control.map_view import build_map_view, render_map_image
from cuecard_robot.control.records import RobotRecord
from cuecard_robot.control.task_handlers import TaskHandlers
from cuecard_robot.drivers.factory import open_driver
from cuecard_robot.drivers.protocol import Driver
from cuecard_robot.world.model import World

LEASE_RETRY_SECONDS = 0.25
SHUTDOWN_TIMEOUT_SECONDS = 2
MAX_CONCURRENT_STOPS = 64


class RobotSupervisor:
    """Competes for one robot's lease, and runs its controller while this replica owns it."""

    def __init__(self, world: World, runtime: Runtime) -> None:
        self._world = world
        self._runtime = runtime
        self._map_image = render_map_image(world)
        self._controller: RobotController | None = None
        self._driver: Driver | None = None
        self.election_finished = asyncio.Event()
        """Set once this replica controls the robot or has failed to acquire its lease."""

    async def run(self) -> NoReturn:
        bind_contextvars(service="robot", robot=self._world.name)
        lease_name = build_robot_key(self._world.name)
        while True:
            try:
                while lease := await Lease.acquire(self._runtime.store, lease_name):
                    await lease.run_and_release(self._run_as_leader(lease.epoch))
                    self._log_lease_loss()
            except UnavailableError as error:
                log.warning("released robot lease", cause=str(error))
            self.election_finished.set()
            await asyncio.sleep(LEASE_RETRY_SECONDS)

    async def check_driver(self) -> None:
        """Raise `UnavailableError` if this replica controls the robot and cannot reach it."""
        if self._driver:
            self._driver.check_connection()

    def _log_lease_loss(self) -> None:
        """Warn only if a task was interrupted, because the robot is halted in either case."""
        task = self._controller and self._controller.record.task
        if task and task.state == "running":
            log.warning("task interrupted", cause="robot lease expired", task=task.id)
        else:
            log.info("idle robot's lease expired, since the store or this process was slow")

    async def _run_as_leader(self, epoch: int) -> None:
        bus = self._runtime.bus
        robot_name = self._world.name
        record = await self._load_robot_record(epoch)
        async with AsyncExitStack() as stack:
            driver = await stack.enter_async_context(open_driver(self._world, record))
            self._driver = driver
            stack.callback(setattr, self, "_driver", None)
            self._controller = controller = RobotController(
                self._world, driver, record, self._runtime
            )
            stack.push_async_callback(self._shut_down_controller, controller)
            stop_subscription = await stack.enter_async_context(
                bus.subscribe(StopRobot(robot=robot_name).subject)
            )
            controller.has_unsaved_stop = record.stopped
            await controller.save_record()
            for request_type, handler in self._build_handlers(controller).items():
                await stack.enter_async_context(
                    serve_requests(bus, request_type, handler, robot=robot_name)
                )
            self.election_finished.set()
            await run_until_first_completes(
                controller.run(), self._handle_stops(stop_subscription, controller)
            )

    def _build_handlers(self, controller: RobotController) -> dict[Any, Any]:
        task_handlers = TaskHandlers(controller, self._runtime)

        async def get_status(_: messages.DescribeRobot) -> RobotStatus:
            return controller.status

        async def get_map_snapshot(_: messages.GetMapSnapshot) -> MapSnapshot:
            return build_map_view(controller, self._map_image)

        return {
            messages.WarmUpPlanner: task_handlers.warm_up_planner,
            messages.PlanTask: task_handlers.plan_task,
            messages.StartTask: task_handlers.start_task,
            messages.TaskHeartbeat: task_handlers.handle_heartbeat,
            messages.CancelTask: task_handlers.cancel_task,
            messages.ResetRobot: lambda request: controller.reset(world=request.world),
            messages.DescribeRobot: get_status,
            messages.GetMapSnapshot: get_map_snapshot,
        }

    async def _load_robot_record(self, epoch: int) -> RobotRecord:
        record = (
            await load_record(self._runtime.store, RobotRecord, self._world.name) or RobotRecord()
        )
        record.holder = epoch
        record.stopped |= bool(self._controller and self._controller.has_unsaved_stop)
        initial_facts = sorted(self._world.initial_facts)
        if record.first_facts != initial_facts or await asyncio.to_thread(
            self._is_stranded, record
        ):
            record.first_facts, record.facts, record.place = initial_facts, initial_facts, None
        return record

    def _is_stranded(self, record: RobotRecord) -> bool:
        """Return whether an edit of the map or its zones cut a simulated robot off from its start.

        Nobody can move a simulated robot by hand, so the caller resets its position.
        """
        config = self._world.config
        if config.nav2 or record.place is None:
            return False
        return not self._world.build_costmap().is_reachable(
            record.place, config.places[config.robot.start].at
        )

    async def _handle_stops(
        self, stop_subscription: Subscription, controller: RobotController
    ) -> None:
        """Latch a stop for every message on the stop subject.

        The subscription has no queue group and the payload is ignored, so that no stop is lost.
        """
        semaphore = asyncio.Semaphore(MAX_CONCURRENT_STOPS)

        async def acknowledge_stop(reply_to: str) -> None:
            async with semaphore:
                with suppress(CuecardError):  # The sender retries if it gets no response.
                    status = await controller.stop()
                    if reply_to:
                        await self._runtime.bus.publish(reply_to, status.encode())

        async with open_task_spawner() as spawn:
            async for delivery in stop_subscription:
                controller.latch_stop()
                if not semaphore.locked():
                    spawn(acknowledge_stop(delivery.reply_to))

    async def _shut_down_controller(self, controller: RobotController) -> None:
        """Halt a running task, because a Nav2 goal would outlive this controller."""
        with suppress(CuecardError, TimeoutError):
            async with asyncio.timeout(SHUTDOWN_TIMEOUT_SECONDS):
                if (task := controller.record.task) and task.state == "running":
                    await controller.driver.halt()
                    await controller.save_record()
