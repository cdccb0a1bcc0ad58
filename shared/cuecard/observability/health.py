"""Health checks: whether a service's bus, store and models answer in time."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from cuecard.bus import Bus
from cuecard.errors import CuecardError
from cuecard.messages.health import HealthProblem
from cuecard.observability.logging import log
from cuecard.observability.metrics import UNHEALTHY
from cuecard.store import Store

PROBE_TIMEOUT_SECONDS = 2.0
PROBE_INTERVAL_SECONDS = 2.0
FAILED_PROBE_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class HealthCheck:
    """A probe of one dependency of a service."""

    name: str
    """The dependency as an operator knows it, such as `language model`."""
    probe: Callable[[], Awaitable[object]]
    """Raises `CuecardError` with the cause if the dependency is unusable."""
    is_required: bool = True
    """If false, a failure is reported but the process stays ready."""

    async def find_problem(self) -> HealthProblem | None:
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                await self.probe()
        except TimeoutError:
            cause = f"no response within {PROBE_TIMEOUT_SECONDS:g} s"
        except CuecardError as error:
            cause = str(error)
        else:
            return None
        return HealthProblem(check=self.name, cause=cause, is_required=self.is_required)


def build_infrastructure_checks(bus: Bus, store: Store) -> list[HealthCheck]:
    return [HealthCheck("bus", bus.check_health), HealthCheck("store", store.check_health)]


class HealthMonitor:
    """Runs a process's checks in the background, so that reading their state never waits."""

    def __init__(self, checks_by_service: Mapping[str, Sequence[HealthCheck]]) -> None:
        self._checks_by_service = checks_by_service
        # Services in one process share the checks of the bus and the store.
        self._problems: dict[HealthCheck, HealthProblem | None] = {
            check: None for checks in checks_by_service.values() for check in checks
        }

    def get_problems(self, service: str) -> list[HealthProblem]:
        problems = (self._problems[check] for check in self._checks_by_service[service])
        return [problem for problem in problems if problem]

    def get_failed_required_checks(self) -> list[str]:
        return [
            check.name for check, problem in self._problems.items() if problem and check.is_required
        ]

    async def probe_all(self) -> None:
        await asyncio.gather(*map(self._probe, self._problems))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for check in self._problems:
                tasks.create_task(self._probe_repeatedly(check))

    async def _probe_repeatedly(self, check: HealthCheck) -> NoReturn:
        while True:
            is_blocking = self._problems[check] and check.is_required
            await asyncio.sleep(
                FAILED_PROBE_INTERVAL_SECONDS if is_blocking else PROBE_INTERVAL_SECONDS
            )
            await self._probe(check)

    async def _probe(self, check: HealthCheck) -> None:
        previous, problem = self._problems[check], await check.find_problem()
        self._problems[check] = problem
        UNHEALTHY.labels(check.name, str(check.is_required).lower()).set(problem is not None)
        if problem and not previous:
            write_log = log.error if check.is_required else log.info
            write_log("health check failed", check=check.name, cause=problem.cause)
        elif previous and not problem:
            log.info("health check recovered", check=check.name)
