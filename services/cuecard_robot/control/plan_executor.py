"""Executes the steps of a plan."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

from cuecard.concurrency.tasks import preserve_cancellation, run_in_background, run_in_daemon_thread
from cuecard.errors import CuecardError, InvalidArgumentError
from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import PlanStep, TaskStatus
from cuecard.observability.logging import log
from cuecard_robot.drivers.protocol import BlockedError, Driver, GoalRejectedError
from cuecard_robot.errors import NoPathError, RefusalError
from cuecard_robot.navigation.navigator import Navigator
from cuecard_robot.navigation.occupancy_grid import Point
from cuecard_robot.navigation.path_planner import Costmap
from cuecard_robot.planning.backward_search import repair_plan
from cuecard_robot.planning.validator import apply_step
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import GO_TO, NAVIGATION_SKILLS, Facts, clear_robot_place

type FactsCallback = Callable[[Facts], Awaitable[None]]


class SkillError(CuecardError):
    """A skill failed, and its step may be retried."""


class PlanExecutor:
    """Runs one task's steps in order, and repairs the plan once for each step that fails."""

    def __init__(
        self,
        world: World,
        costmap: Costmap,
        driver: Driver,
        task: TaskStatus,
        report_progress: Callable[[str], None],
    ) -> None:
        self._world = world
        self._driver = driver
        self._task = task
        self._report_progress = report_progress
        self._navigator = Navigator(driver, costmap, self._set_route)
        self.route: list[Point] = []
        self.route_count = 0
        self.cleaning_slices: list[slice] = []
        """The slices of the driver's trajectory during which the robot cleaned."""
        self.is_skill_thread_running = False
        """A synchronous skill cannot be canceled, so its thread may outlive the task."""

    async def run(self, facts: Facts, on_facts: FactsCallback) -> str:
        """Run the plan, pass each change of facts to `on_facts`, and return the final message."""
        task, plan, retried_indexes = self._task, self._task.plan, set[int]()
        while task.step < len(plan.steps):
            step = plan.steps[task.step]
            action = self._world.skills[step.skill].describe_action(step.args)
            next_facts = apply_step(step, facts, self._world)
            if step.skill in NAVIGATION_SKILLS:
                if task.step:
                    self._report_progress(format_robot_line("next_step", action=action))
                facts = clear_robot_place(facts)
            await on_facts(facts)
            try:
                if step.skill in NAVIGATION_SKILLS:
                    await self._run_navigation(step, action)
                else:
                    await self._call_skill(step, action)
                facts, task.step = next_facts, task.step + 1
            except SkillError as error:
                log.warning("skill failed", skill=step.skill, cause=str(error))
                if task.step in retried_indexes:
                    raise RefusalError("step_failed", action=action) from None
                retried_indexes.add(task.step)
                self._report_progress(format_robot_line("step_retry", action=action))
                plan.steps[task.step :] = repair_plan(plan.steps[task.step :], facts, self._world)
        await on_facts(facts)
        if task.coverage is None:
            return format_robot_line("done")
        return format_robot_line("done_cleaning", percent=task.coverage * 100)

    async def _run_navigation(self, step: PlanStep, action: str) -> None:
        navigator = self._navigator
        try:
            async with self._report_on_event(navigator.route_blocked, format_robot_line("detour")):
                if step.skill == GO_TO:
                    await navigator.navigate_to(self._world.config.places[step.args["place"]].at)
                else:
                    await self._clean_region(step.args["region"], action)
        except BlockedError:
            raise RefusalError("step_blocked", action=action) from None
        except NoPathError:
            raise RefusalError(
                "step_no_path" if step.skill == GO_TO else "cleaning_no_path", action=action
            ) from None
        except (InvalidArgumentError, GoalRejectedError) as error:
            log.warning("skill failed", skill=step.skill, cause=str(error))
            raise RefusalError("step_failed", action=action) from None

    async def _clean_region(self, region: str, action: str) -> None:
        area = self._world.rasterize_polygons([self._world.config.regions[region]])
        trajectory = self._driver.trajectory
        await self._navigator.enter_area(area)
        self.cleaning_slices.append(slice(len(trajectory) - 1, None))
        halfway_line = format_robot_line("halfway", region=region)
        async with self._report_on_event(self._navigator.route_half_driven, halfway_line):
            result = await self._navigator.cover_area(area, self._task.plan.pattern)
        self.cleaning_slices[-1] = slice(self.cleaning_slices[-1].start, len(trajectory))
        self._task.coverage = round(result.coverage, 3)
        if result.gave_up:
            raise RefusalError("cleaning_blocked", action=action, percent=result.coverage * 100)

    async def _call_skill(self, step: PlanStep, action: str) -> None:
        skill = self._world.skills[step.skill]
        function = self._world.skill_functions.get(step.skill)
        try:
            async with asyncio.timeout(skill.seconds):
                if ros := skill.ros:
                    await self._driver.run_action(ros.action, ros.type, ros.build_goal(step.args))
                elif function:
                    result = await run_in_daemon_thread(
                        partial(self._call_in_thread, function, step)
                    )
                    if inspect.isawaitable(result):
                        await _await_skill(result)
        except TimeoutError:  # The skill may still be running, so it is not retried.
            raise RefusalError("step_timeout", action=action) from None
        except Exception as error:  # User code can raise any exception.
            raise SkillError(f"{type(error).__name__}: {error}") from None

    def _call_in_thread(self, function: Callable[..., object], step: PlanStep) -> object:
        self.is_skill_thread_running = True
        try:
            return function(**step.args)
        except SystemExit as error:
            raise SkillError(f"the skill raised {error!r}") from None
        finally:
            self.is_skill_thread_running = False

    def _report_on_event(
        self, event: asyncio.Event, message: str
    ) -> AbstractAsyncContextManager[object]:
        """Report `message` the first time that `event` is set within the block."""

        async def wait_and_report() -> None:
            await event.wait()
            self._report_progress(message)

        event.clear()
        return run_in_background(wait_and_report())

    def _set_route(self, route: list[Point]) -> None:
        self.route, self.route_count = route, self.route_count + 1


async def _await_skill(skill: Awaitable[object]) -> None:
    """Await `skill`, which can neither suppress its task's cancellation nor exit the service."""
    with preserve_cancellation():
        try:
            await skill
        except (SystemExit, asyncio.CancelledError) as error:
            raise SkillError(f"the skill raised {error!r}") from None
