"""The task loop of one robot, with its heartbeat watchdog and its latched stop."""

import asyncio
import cmath
from contextlib import suppress
from typing import NoReturn

from tenacity import retry, retry_if_exception_type, wait_fixed

from cuecard.bus.rpc import publish_message, send_request
from cuecard.concurrency.tasks import run_in_background, run_until_first_completes
from cuecard.errors import (
    ConflictError,
    CuecardError,
    UnavailableError,
)
from cuecard.ids import generate_id
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import (
    TASK_HEARTBEAT_TIMEOUT_SECONDS,
    ReportTask,
    RobotStatus,
    TaskState,
    TaskStatus,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard.observability.redaction import build_log_fields
from cuecard.runtime.context import Runtime
from cuecard.store import save_record
from cuecard_robot.control.plan_executor import PlanExecutor
from cuecard_robot.control.records import RobotRecord
from cuecard_robot.drivers.protocol import Driver
from cuecard_robot.errors import RefusalError
from cuecard_robot.navigation.navigator import get_position
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import Facts, clear_robot_place

STATUS_INTERVAL_SECONDS = 0.2
HALT_RETRY_SECONDS = 0.2
type TaskOutcome = tuple[TaskState, str]


class RobotController:
    """Runs one task at a time on a robot, while this replica owns the robot's lease."""

    def __init__(self, world: World, driver: Driver, record: RobotRecord, runtime: Runtime) -> None:
        self.world, self.driver, self.record = world, driver, record
        self._bus, self._store = runtime.bus, runtime.store
        self._clock = asyncio.get_running_loop().time
        self._task_queue: asyncio.Queue[TaskStatus] = asyncio.Queue()
        self._report_queue: asyncio.Queue[ReportTask] = asyncio.Queue()
        self._save_lock = asyncio.Lock()
        self._idle, self._leadership_lost = asyncio.Event(), asyncio.Event()
        self._execution: asyncio.Task[object] | None = None
        self._outcome: TaskOutcome | None = None
        self._heartbeat_deadline = 0.0
        self.executor: PlanExecutor | None = None
        self.stop_generation = generate_id("p")
        """This ID changes at each stop, which invalidates the tasks planned before it."""
        self.has_unsaved_stop = False

    def require_available(self) -> None:
        """Raise `RefusalError` unless a new task can start."""
        if self.record.stopped:
            raise RefusalError("stop_latched")
        if not self._idle.is_set() or (self.executor and self.executor.is_skill_thread_running):
            raise RefusalError("busy")

    @property
    def world_state(self) -> WorldState:
        return WorldState(self.world, frozenset(self.record.facts), get_position(self.driver))

    @property
    def status(self) -> RobotStatus:
        pose, record = self.driver.pose, self.record
        return RobotStatus(
            robot=self.world.name,
            stopped=record.stopped,
            place=pose and (round(pose.position.real, 3), round(pose.position.imag, 3)),
            heading=round(cmath.phase(pose.heading), 3) if pose else 0,
            facts=record.facts,
            task=record.task,
            drawing=self.executor.route_count if self.executor else 0,
        )

    async def run(self) -> None:
        """Run tasks until a failed write shows that another replica has taken over."""
        async with run_in_background(self._send_reports()):
            await run_until_first_completes(self._run_task_loop(), self._leadership_lost.wait())

    def start_task(self, task: TaskStatus) -> None:
        self.require_available()
        self._idle.clear()
        self._outcome = None
        self._heartbeat_deadline = self._clock() + TASK_HEARTBEAT_TIMEOUT_SECONDS
        self.record.task = task
        self._task_queue.put_nowait(task)

    def record_heartbeat(self) -> None:
        # Ignore late heartbeats: they may have been queued while this process was frozen.
        if self._clock() < self._heartbeat_deadline:
            self._heartbeat_deadline = self._clock() + TASK_HEARTBEAT_TIMEOUT_SECONDS

    def end_task(self, state: TaskState, message: str) -> None:
        self._outcome = self._outcome or (state, message)
        if self._execution:
            self._execution.cancel()

    async def interrupt_task(self, message: str) -> None:
        """End the current task with `message`, and wait until the robot has halted."""
        self.end_task("stopped", message)
        await self._idle.wait()

    def latch_stop(self) -> None:
        """Latch the stop and cancel the current task.

        This is synchronous, so that no other coroutine can run between the two.
        """
        self.record.stopped = self.has_unsaved_stop = True
        self.stop_generation = generate_id("p")
        self.end_task("stopped", format_robot_line("stopped"))

    async def stop(self) -> RobotStatus:
        self.latch_stop()
        # Save before halting, because an unreachable robot never confirms the halt.
        await self.save_record()
        await self.driver.halt()
        await self._idle.wait()
        return await self._publish_status()

    async def reset(self, *, world: bool) -> RobotStatus:
        if not self._idle.is_set():
            raise ConflictError(f"robot {self.world.name!r} cannot be reset until it has halted")
        was_stopped, previous_facts = self.record.stopped, self.record.facts
        self.record.stopped = False
        if world:
            self.record.facts = sorted(clear_robot_place(self.world.initial_facts))
        try:
            await self.save_record()
        except UnavailableError:  # The operator gets an error, so roll the reset back.
            self.record.facts = previous_facts
            if was_stopped:
                self.latch_stop()
            raise
        return await self._publish_status()

    async def save_record(self) -> None:
        async with self._save_lock:
            status, record, stop_generation = self.status, self.record, self.stop_generation
            record.place, record.heading = status.place, status.heading
            if not await save_record(self._store, self.world.name, record):
                self._leadership_lost.set()
                raise UnavailableError(f"another replica controls robot {self.world.name!r}")
            self.has_unsaved_stop &= stop_generation != self.stop_generation

    async def _run_task_loop(self) -> NoReturn:
        await self._halt_with_retries()
        if (task := self.record.task) and task.state == "running":
            await self._finalize_task(task, ("stopped", format_robot_line("restarted")))
        while True:
            self._idle.set()
            await self._publish_status()
            task = await self._task_queue.get()
            if self._outcome is None:
                async with run_in_background(self._execute_task(task), self._run_watchdog()) as (
                    execution,
                    _,
                ):
                    self._execution = execution
                    await asyncio.wait([execution])
            await self._halt_with_retries()
            assert self._outcome
            await self._finalize_task(task, self._outcome)

    async def _execute_task(self, task: TaskStatus) -> None:
        async def save_facts(facts: Facts) -> None:
            self.record.facts = sorted(facts)
            # Canceling the write would lose the record's new revision.
            await asyncio.shield(self.save_record())

        try:
            costmap = await asyncio.to_thread(self.world.build_costmap, task.plan.avoid)
            self.driver.trajectory[:] = [complex(*get_position(self.driver))]
            self.executor = PlanExecutor(
                self.world, costmap, self.driver, task, self._report_progress
            )
            outcome: TaskOutcome = (
                "done",
                await self.executor.run(self.world_state.facts, save_facts),
            )
        except RefusalError as error:
            log.info("task failed", task=task.id, reason=error.reason)
            outcome = "failed", str(error)
        except Exception as error:
            ERRORS.labels("robot").inc()
            log.error("task failed", **build_log_fields(error))
            outcome = "failed", format_robot_line("internal_error")
        self._outcome = self._outcome or outcome

    async def _run_watchdog(self) -> None:
        while (remaining_seconds := self._heartbeat_deadline - self._clock()) > 0:
            await self._publish_status()
            await asyncio.sleep(min(remaining_seconds, STATUS_INTERVAL_SECONDS))
        self.end_task("stopped", format_robot_line("heartbeat_timeout"))

    @retry(retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(HALT_RETRY_SECONDS))
    async def _halt_with_retries(self) -> None:
        await self.driver.halt()

    async def _finalize_task(self, task: TaskStatus, outcome: TaskOutcome) -> None:
        task.state, message = outcome
        log.info("task ended", task=task.id, state=task.state)
        self._report_progress(message)
        # If the write fails, the next leader reports the task as stopped.
        with suppress(UnavailableError):
            await self.save_record()

    async def _publish_status(self) -> RobotStatus:
        await publish_message(self._bus, status := self.status)
        return status

    def _report_progress(self, message: str) -> None:
        if task := self.record.task:
            task.news = message
            if task.session:
                is_last = task.state != "running"
                self._report_queue.put_nowait(
                    ReportTask(session=task.session, task=task.id, news=message, is_last=is_last)
                )

    async def _send_reports(self) -> NoReturn:
        while True:
            with suppress(CuecardError):
                await send_request(self._bus, await self._report_queue.get())
