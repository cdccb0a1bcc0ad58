"""A hedged request succeeds despite replicas that are frozen, down or full."""

import asyncio

import pytest

from cuecard.bus import rpc
from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.rpc import send_hedged_request, serve_requests
from cuecard.errors import InvalidArgumentError, RequestError, UnavailableError
from cuecard.messages.base import EmptyResponse
from cuecard.messages.sessions import CloseSession

FROZEN = object()


@pytest.fixture(autouse=True)
def reset_latencies():
    rpc._latency_by_request_type.clear()
    yield
    rpc._latency_by_request_type.clear()


async def send_to_scripted_handler(script, timeout=5, hedge_delay=0.01, **options):
    """Apply the next behavior in `script` to each request, and then respond normally."""
    bus = InMemoryBus()

    async def handle(_):
        if (behavior := script.pop(0) if script else None) is FROZEN:
            await asyncio.Event().wait()
        if behavior:
            raise behavior
        return EmptyResponse()

    async with serve_requests(bus, CloseSession, handle):
        return await send_hedged_request(
            bus, CloseSession(session="s"), timeout, hedge_delay=hedge_delay, **options
        )


async def test_timeouts_and_unavailable_errors_are_retried(no_leaked_tasks):
    assert (
        await send_to_scripted_handler([FROZEN, UnavailableError("later"), FROZEN])
        == EmptyResponse()
    )


@pytest.mark.looptime
async def test_one_hedge_bypasses_a_frozen_replica_that_is_picked_again(no_leaked_tasks):
    assert await send_to_scripted_handler([FROZEN] * 2, 1.5, hedge_delay=1) == EmptyResponse()


@pytest.mark.looptime
async def test_a_slow_service_is_not_overloaded_by_hedges(no_leaked_tasks):
    bus, cpu, requests = InMemoryBus(), asyncio.Lock(), []

    async def handle(request):
        requests.append(request)
        async with cpu:
            await asyncio.sleep(0.1)
        return EmptyResponse()

    async def run_session():
        for _ in range(20):
            await send_hedged_request(bus, CloseSession(session="s"), 8)

    async with serve_requests(bus, CloseSession, handle):
        await asyncio.gather(*(run_session() for _ in range(6)))
    assert len(requests) < 1.5 * 6 * 20


async def test_a_rejected_request_is_not_retried():
    with pytest.raises(RequestError, match="no"):
        await send_to_scripted_handler([InvalidArgumentError("no")])


async def test_hedging_stops_at_max_failures_or_the_timeout(no_leaked_tasks):
    with pytest.raises(UnavailableError, match="full"):
        await send_to_scripted_handler([UnavailableError("full")] * 9, max_failures=2)
    with pytest.raises(UnavailableError, match="no answer"):
        await send_to_scripted_handler([FROZEN] * 99, timeout=0.1)
