"""Runs the effects of a `RobotDialogue` on the session's own robot, and never on another."""

import asyncio
from contextlib import suppress

from cuecard.bus import Bus
from cuecard.bus.rpc import publish_message, send_hedged_request
from cuecard.concurrency.tasks import TaskSpawner
from cuecard.errors import ConflictError, CuecardError, UnavailableError
from cuecard.language.locale import get_locale
from cuecard.messages.cues import CueAvailable
from cuecard.messages.robot import (
    MAX_REQUEST_CHARACTERS,
    PLANNING_TIMEOUT_SECONDS,
    CancelTask,
    PlanTask,
    Proposal,
    ReportTask,
    StartTask,
    TaskSpec,
    WarmUpPlanner,
)
from cuecard.observability.logging import log
from cuecard_prompt.conversation.effects import Transition, Updater
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.robot.dialogue import RobotEffect, TaskEffect, WarmUpEffect
from cuecard_prompt.robot.request import RobotRequest

COMMAND_TIMEOUT_SECONDS = 2  # Short, because a retry is harmless and late motion is not.
PLAN_HEDGE_DELAY_SECONDS = 10
MAX_READ_BACK_SECONDS = 60


def record_plan(
    state: Conversation, task: str, proposal: Proposal | None, error: str = ""
) -> Transition:
    after = state.copy_with_new_version()
    if not after.robot.handle_plan(task, proposal, error):
        return Transition(state)
    return Transition(after, [CueAvailable(session=state.session.id)])


def record_report(state: Conversation, report: ReportTask) -> Transition:
    after = state.copy_with_new_version()
    after = after if after.robot.handle_report(report) else state
    notifications = [CueAvailable(session=report.session)] if after.robot.status_message else []
    return Transition(after, notifications)


class RobotClient:
    """Sends requests in the background, and applies their responses to the conversation."""

    def __init__(
        self, bus: Bus, default_language: str, tasks: asyncio.TaskGroup, spawn: TaskSpawner
    ) -> None:
        """At shutdown, the commands in `tasks` finish, and the plans in `spawn` are canceled."""
        self._bus = bus
        self._default_language = default_language
        self._tasks = tasks
        self._spawn = spawn
        self._planning_task_ids: set[str] = set()

    async def run_effect(self, state: Conversation, effect: RobotEffect, update: Updater) -> None:
        robot = state.session.robot
        match effect:
            case TaskEffect("plan", request):
                self._spawn(self._plan_task(state, request, update))
            case TaskEffect(action, request) if robot:
                command_type = StartTask if action == "start" else CancelTask
                command = command_type(robot=robot, task=request.task)
                self._tasks.create_task(self._send_command(state, command, update))
            case WarmUpEffect() if robot:
                await publish_message(self._bus, WarmUpPlanner(robot=robot))

    async def _plan_task(self, state: Conversation, request: RobotRequest, update: Updater) -> None:
        if request.task in self._planning_task_ids:
            return
        self._planning_task_ids.add(request.task)
        proposal, cause = None, ""
        try:
            proposal = await self._request_proposal(state, request)
        except CuecardError as error:
            log.warning("robot planning failed", cause=(cause := str(error)))
        finally:
            self._planning_task_ids.remove(request.task)
        with suppress(CuecardError):  # The session has closed, or reconciliation retries.
            await update(
                state.session.id, lambda old: record_plan(old, request.task, proposal, cause)
            )

    async def _request_proposal(self, state: Conversation, request: RobotRequest) -> Proposal:
        if len(request.request) > MAX_REQUEST_CHARACTERS:
            return Proposal(kind="refusal", say=self._get_line(state, "request_too_long"))
        if not state.session.robot:
            return Proposal(kind="refusal", say=self._get_line(state, "no_robot"))
        return await send_hedged_request(
            self._bus,
            PlanTask(
                robot=state.session.robot,
                task=request.task,
                order=TaskSpec(text=request.request),
                session=state.session.id,
                expires_at=request.at + PLANNING_TIMEOUT_SECONDS + MAX_READ_BACK_SECONDS,
            ),
            PLANNING_TIMEOUT_SECONDS + COMMAND_TIMEOUT_SECONDS,
            max_failures=3,
            hedge_delay=PLAN_HEDGE_DELAY_SECONDS,
        )

    async def _send_command(
        self, state: Conversation, command: StartTask | CancelTask, update: Updater
    ) -> None:
        try:
            await send_hedged_request(self._bus, command, COMMAND_TIMEOUT_SECONDS)  # type: ignore[misc]
            if isinstance(command, StartTask):
                return
            # The robot does not report on a task that was not running.
            line = self._get_line(state, "called_off")
        except ConflictError as refusal:  # Only a refusal's message is meant to be spoken.
            line = str(refusal)
        except CuecardError as error:
            log.warning("robot command failed", cause=str(error))
            is_unreachable = isinstance(error, UnavailableError)
            line = self._get_line(state, "robot_unreachable" if is_unreachable else "failed")
        report = ReportTask(session=state.session.id, task=command.task, news=line, is_last=True)
        with suppress(CuecardError):
            await update(report.session, lambda old: record_report(old, report))

    def _get_line(self, state: Conversation, name: str) -> str:
        return get_locale(state.scenario.language or self._default_language).lines[name][0]
