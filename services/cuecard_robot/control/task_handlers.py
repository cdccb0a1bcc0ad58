"""Handlers for a robot's task requests."""

import asyncio
from contextlib import suppress
from weakref import WeakValueDictionary

from cuecard.errors import (
    CuecardError,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
)
from cuecard.language.robot_lines import format_robot_line
from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.base import EmptyResponse
from cuecard.messages.robot import (
    PLANNING_TIMEOUT_SECONDS,
    CancelTask,
    Plan,
    PlanTask,
    Proposal,
    StartTask,
    TaskHeartbeat,
    TaskSpec,
    TaskStatus,
    WarmUpPlanner,
)
from cuecard.runtime.context import Runtime
from cuecard.store import load_record, save_record
from cuecard_robot.control.controller import RobotController
from cuecard_robot.control.records import TASK_TTL_SECONDS, TaskRecord
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.dispatcher import propose_plan, warm_prompt_cache
from cuecard_robot.planning.llm_client import BusLLMClient
from cuecard_robot.planning.nlu.constraint_parser import apply_constraints
from cuecard_robot.planning.validator import validate_plan

MAX_EXPIRY_SECONDS = 600
MAX_CONCURRENT_PLANS = 8


class TaskHandlers:
    """Plans each task once, starts it at most once, and rejects it after it expires."""

    def __init__(self, controller: RobotController, runtime: Runtime) -> None:
        self._controller = controller
        self._name_prefix = f"{controller.world.name}:"
        self._store, self._clock = runtime.store, runtime.clock
        self._llm = BusLLMClient(runtime.bus)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._planning_semaphore = asyncio.Semaphore(MAX_CONCURRENT_PLANS)

    async def warm_up_planner(self, _: WarmUpPlanner) -> EmptyResponse:
        with suppress(CuecardError):
            await warm_prompt_cache(self._controller.world, self._llm)
        return EmptyResponse()

    async def plan_task(self, request: PlanTask) -> Proposal:
        async with self._get_task_lock(request.task):
            if record := await self._load_task_record(request.task):
                return record.proposal
            if not 0 < request.expires_at - self._clock.now() <= MAX_EXPIRY_SECONDS:
                raise InvalidArgumentError(
                    f"expires_at={request.expires_at:.0f} has expired, or is more than "
                    f"{MAX_EXPIRY_SECONDS} s ahead"
                )
            stop_generation, status = self._controller.stop_generation, None
            proposal = await self._build_proposal(request)
            if plan := proposal.plan:
                status = TaskStatus(
                    id=request.task, session=request.session, plan=plan, state="planned"
                )
            record = TaskRecord(
                proposal=proposal,
                status=status,
                expires_at=request.expires_at,
                spell=stop_generation,
            )
            await self._save_task_record(request.task, record)
            return proposal

    async def start_task(self, request: StartTask) -> TaskStatus:
        controller = self._controller
        async with self._get_task_lock(request.task):
            record, status = await self._load_planned_task(request.task)
            if status.state != "planned":
                return status
            controller.require_available()
            if self._clock.now() > record.expires_at:
                raise RefusalError("expired")
            world_state = controller.world_state
            try:
                await asyncio.to_thread(validate_plan, status.plan, world_state)
            except InvalidArgumentError:
                raise RefusalError("state_changed") from None
            # Store the task as stopped, so that it can never start again. While it runs, its live
            # status is in the robot's record.
            record.status = status.model_copy(update={"state": "stopped"})
            await self._save_task_record(request.task, record)
            if (
                record.spell != controller.stop_generation
                or world_state.facts != controller.world_state.facts
            ):
                raise RefusalError("state_changed")
            status.state, previous_task = "running", controller.record.task
            controller.start_task(status)
        if previous_task and previous_task.id != status.id:
            await self._archive_task(previous_task)
        return status

    async def handle_heartbeat(self, request: TaskHeartbeat) -> TaskStatus:
        if (task := self._controller.record.task) and task.id == request.task:
            self._controller.record_heartbeat()
            return task
        _, status = await self._load_planned_task(request.task)
        return status

    async def cancel_task(self, request: CancelTask) -> EmptyResponse:
        async with self._get_task_lock(request.task):
            task = self._controller.record.task
            if task and task.id == request.task and task.state == "running":
                self._controller.end_task("stopped", format_robot_line("canceled"))
                return EmptyResponse()
            record, status = await self._load_planned_task(request.task)
            if status.state == "planned":
                status.state = "stopped"
                await self._save_task_record(request.task, record)
        return EmptyResponse()

    async def _build_proposal(self, request: PlanTask) -> Proposal:
        controller, spec = self._controller, request.order
        if spec.text and has_stop_command(spec.text):
            await controller.stop()
            return Proposal(kind="refusal", say=format_robot_line("stop_latched"))
        if self._planning_semaphore.locked():
            raise UnavailableError(
                f"the limit of {MAX_CONCURRENT_PLANS} concurrent plans is reached"
            )
        try:
            async with self._planning_semaphore, asyncio.timeout(PLANNING_TIMEOUT_SECONDS):
                spec = await self._amend_running_task(request) or spec
                proposal = await propose_plan(spec, controller.world_state, self._llm)
            if proposal.kind != "talk":
                controller.require_available()
        except RefusalError as error:
            return Proposal(kind="refusal", say=str(error))
        except TimeoutError:
            return Proposal(kind="refusal", say=format_robot_line("planning_timeout"))
        return proposal

    async def _amend_running_task(self, request: PlanTask) -> TaskSpec | None:
        """Interrupt the running task if its own session adds a region to avoid.

        Returns the remaining steps with the new exclusion, or None if there are none to plan.
        """
        controller, task, text = self._controller, self._controller.record.task, request.order.text
        is_same_session = task and request.session and task.session == request.session
        if not (text and task and is_same_session and task.state == "running"):
            return None
        avoid = apply_constraints(
            Plan(steps=[], avoid=task.plan.avoid), text, controller.world
        ).avoid
        if set(avoid) <= set(task.plan.avoid):
            return None
        await controller.interrupt_task(format_robot_line("amended"))
        plan = Plan(steps=task.plan.steps[task.step :], avoid=avoid, pattern=task.plan.pattern)
        return TaskSpec.model_construct(plan=plan.model_dump_json()) if plan.steps else None

    async def _load_planned_task(self, task_id: str) -> tuple[TaskRecord, TaskStatus]:
        record = await self._load_task_record(task_id)
        if record is None or record.status is None:
            raise NotFoundError(f"task {task_id!r} has no plan")
        # If this task has not started, a latest task with the same ID is an older one.
        latest_task = self._controller.record.task if record.status.state != "planned" else None
        return record, latest_task if latest_task and latest_task.id == task_id else record.status

    async def _archive_task(self, task: TaskStatus) -> None:
        """Store the final status of `task`, which is no longer in the robot's record."""
        with suppress(CuecardError):
            record, status = await self._load_planned_task(task.id)
            if status.state != "planned":
                record.status = task
                await self._save_task_record(task.id, record)

    async def _load_task_record(self, task_id: str) -> TaskRecord | None:
        return await load_record(self._store, TaskRecord, self._name_prefix + task_id)

    async def _save_task_record(self, task_id: str, record: TaskRecord) -> None:
        if not await save_record(
            self._store, self._name_prefix + task_id, record, TASK_TTL_SECONDS
        ):
            raise UnavailableError(f"task {task_id!r} was written by another replica")

    def _get_task_lock(self, task_id: str) -> asyncio.Lock:
        return self._locks.setdefault(task_id, asyncio.Lock())
