"""The REST API for the health of the whole deployment."""

import asyncio

from fastapi import APIRouter

from cuecard.cluster.discovery import discover_replicas
from cuecard.observability.health import build_infrastructure_checks
from cuecard_web.api.dependencies import Context, MessageBus
from cuecard_web.resources import HealthResource, ReplicaResource

router = APIRouter(prefix="/v1")


@router.get("/replicas")
async def list_replicas(bus: MessageBus) -> list[ReplicaResource]:
    return list(map(ReplicaResource.model_validate, await discover_replicas(bus)))


@router.get("/health")
async def describe_health(context: Context, bus: MessageBus) -> HealthResource:
    checks = build_infrastructure_checks(bus, context.runtime.store)
    problems = list(filter(None, await asyncio.gather(*(c.find_problem() for c in checks))))
    is_bus_down = any(problem.check == "bus" for problem in problems)
    replicas = None if is_bus_down else await discover_replicas(bus)
    return HealthResource.model_validate({"problems": problems, "replicas": replicas})
