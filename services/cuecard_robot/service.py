"""Starts the robot service, with one supervisor for each world file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cuecard.concurrency.tasks import run_in_background, run_in_daemon_thread
from cuecard.observability.health import HealthCheck
from cuecard.runtime.context import RunningService, Runtime
from cuecard_robot.control.supervisor import RobotSupervisor
from cuecard_robot.world.model import load_worlds


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    worlds = await run_in_daemon_thread(lambda: load_worlds(runtime.settings.worlds_dir))
    supervisors = [RobotSupervisor(world, runtime) for world in worlds]
    async with run_in_background(*(supervisor.run() for supervisor in supervisors)):
        for supervisor in supervisors:
            await supervisor.election_finished.wait()
        health_checks = [
            HealthCheck(f"driver of {world.name}", supervisor.check_driver, is_required=False)
            for world, supervisor in zip(worlds, supervisors, strict=True)
        ]
        yield RunningService("robot", health_checks=health_checks)
