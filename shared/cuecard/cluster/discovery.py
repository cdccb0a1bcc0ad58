"""Lists the running replicas with a scatter-gather request."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from prometheus_client import REGISTRY
from pydantic import ValidationError

from cuecard.bus import Bus, Subscription
from cuecard.bus.rpc import publish_message
from cuecard.ids import generate_id
from cuecard.messages.health import DiscoverReplicas, ReplicaInfo
from cuecard.observability.health import HealthMonitor
from cuecard.observability.metrics import ERRORS

DISCOVERY_WINDOW_SECONDS = 0.3


async def discover_replicas(bus: Bus) -> list[ReplicaInfo]:
    request, replicas = DiscoverReplicas(id=generate_id("c")), []
    async with bus.subscribe(ReplicaInfo.topic.format(id=request.id)) as responses:
        await publish_message(bus, request)
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCOVERY_WINDOW_SECONDS):
                async for response in responses:
                    replicas.append(ReplicaInfo.decode(response.data))
    return replicas


async def serve_discovery_requests(
    bus: Bus, requests: Subscription, services: Sequence[str], health: HealthMonitor
) -> None:
    started_at, process_id = time.time(), generate_id("p")
    async for delivery in requests:
        samples = (sample for family in ERRORS.collect() for sample in family.samples)
        error_count = sum(sample.value for sample in samples if sample.name.endswith("_total"))
        for service in services:
            session_count = REGISTRY.get_sample_value("cuecard_sessions", {"service": service})
            with suppress(ValidationError):
                replica = ReplicaInfo(
                    id=DiscoverReplicas.decode(delivery.data).id,
                    service=service,
                    process=process_id,
                    version=version("cuecard"),
                    started_at=started_at,
                    sessions=None if session_count is None else round(session_count),
                    errors=round(error_count),
                    problems=health.get_problems(service),
                )
                await publish_message(bus, replica)
