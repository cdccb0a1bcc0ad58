"""The contract tests that both buses must pass."""

import asyncio

import nats
import pytest

from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.nats import NatsBus
from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import UnavailableError
from testkit.harness.processes import find_free_port
from testkit.harness.servers import run_nats_server
from tests.support.client import wait_until_equal


@pytest.fixture(params=["local", "nats"])
async def bus(request, tmp_path, no_leaked_tasks):
    if request.param == "local":
        yield InMemoryBus()
    else:
        with run_nats_server(tmp_path) as url:
            async with NatsBus.open(url) as bus:
                yield bus


async def receive_payloads(subscription, count):
    async with asyncio.timeout(10):
        return [(await anext(subscription)).data for _ in range(count)]


async def test_a_subscription_receives_only_matching_subjects_in_order(bus):
    async with bus.subscribe("a.one.*") as subscription:
        for index in range(100):
            await bus.publish(f"a.one.{'xy'[index % 2]}", b"%d" % index)
            await bus.publish("a.two.x", b"other")
            await bus.publish("a.one.x.deeper", b"other")
        assert await receive_payloads(subscription, 100) == [b"%d" % index for index in range(100)]


async def test_a_group_shares_messages_and_each_other_subscriber_gets_all(bus):
    received = asyncio.Queue()

    async def consume_jobs(subscription):
        async for delivery in subscription:
            received.put_nowait(delivery.data)

    async with (
        bus.subscribe("job", group="g") as first,
        bus.subscribe("job", group="g") as second,
        bus.subscribe("job") as observer,
        run_in_background(consume_jobs(first), consume_jobs(second)),
    ):
        jobs = [b"%02d" % index for index in range(40)]
        for job in jobs:
            await bus.publish("job", job)
        assert await receive_payloads(observer, 40) == jobs
        assert sorted([await received.get() for _ in jobs]) == jobs
        assert received.empty()


async def test_a_full_subscription_drops_new_messages(bus):
    async with bus.subscribe("flood", limit=3) as subscription, bus.subscribe("flood") as unbounded:
        for index in range(10):
            await bus.publish("flood", b"%d" % index)
        await receive_payloads(unbounded, 10)
        assert await receive_payloads(subscription, 3) == [b"0", b"1", b"2"]
        await bus.publish("flood", b"later")
        assert await receive_payloads(subscription, 1) == [b"later"]


async def test_a_request_gets_its_response(bus):
    async with bus.subscribe("echo") as subscription:
        request_task = asyncio.ensure_future(bus.request("echo", b"hi", 10))
        delivery = await anext(subscription)
        await bus.publish(delivery.reply_to, delivery.data.upper())
        assert await request_task == b"HI"


async def test_a_request_fails_without_a_subscriber_or_a_response(bus):
    async with bus.subscribe("mute"):
        with pytest.raises(UnavailableError, match="mute"):
            await bus.request("mute", b"", 0.05)
    with pytest.raises(UnavailableError, match="mute"):
        await bus.request("mute", b"", 1000)


async def test_a_log_waits_for_consumers_and_keeps_order_through_a_retry(bus):
    await bus.create_log("changes")
    before = await bus.get_log_position("changes")
    for data in (b"1", b"2", b"3"):
        await bus.publish("changes", data)
    received = asyncio.Queue()
    failures = [UnavailableError()]

    async def handle(delivery):
        received.put_nowait(delivery)
        if delivery.data == b"2" and failures:
            raise failures.pop()

    async with run_in_background(*(bus.consume_log("changes", handle) for _ in range(2))):
        deliveries = [await received.get() for _ in range(4)]
    assert [delivery.data for delivery in deliveries] == [b"1", b"2", b"2", b"3"]
    assert [delivery.position.sequence - before.sequence for delivery in deliveries] == [1, 2, 2, 3]
    assert await bus.get_log_position("changes") == deliveries[-1].position


async def test_nats_recovers_after_its_server_restarts_without_data(tmp_path_factory):
    port, received = find_free_port(), []

    async def handle(delivery):
        received.append(delivery.data)

    async def publish_and_check_delivery():
        await bus.publish("changes", b"after")
        return b"after" in received

    first = run_nats_server(tmp_path_factory.mktemp("nats"), port)
    async with NatsBus.open(first.__enter__()) as bus:
        await bus.create_log("changes")
        async with run_in_background(bus.consume_log("changes", handle)):
            await asyncio.to_thread(first.__exit__, None, None, None)
            with run_nats_server(tmp_path_factory.mktemp("nats"), port):
                await wait_until_equal(publish_and_check_delivery, True)


@pytest.mark.parametrize("status", ["approved", "408", "100"])
async def test_a_publishers_headers_cannot_block_a_log(nats_url, status):
    received = asyncio.Queue()
    async with NatsBus.open(nats_url) as bus, await nats.connect(nats_url) as publisher:
        await bus.create_log("changes")
        await publisher.publish("changes", b"odd", headers={"Status": status})
        await publisher.publish("changes", b"next")
        async with run_in_background(bus.consume_log("changes", received.put)):
            assert [(await received.get()).data for _ in range(2)] == [b"odd", b"next"]


@pytest.mark.timeout(20)
async def test_a_cancellation_that_the_client_loses_still_ends_its_retries(monkeypatch):
    async def refuse_on_cancellation(*_):
        try:
            await asyncio.sleep(5)
        finally:
            raise ConnectionRefusedError

    monkeypatch.setattr("cuecard.bus.nats.CONNECT_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr("nats.aio.client.Client._connect_to_server", refuse_on_cancellation)
    with pytest.raises(UnavailableError):
        async with NatsBus.open(f"nats://127.0.0.1:{find_free_port()}"):
            pass


async def test_an_unreachable_nats_is_named_without_its_password(monkeypatch):
    monkeypatch.setattr("cuecard.bus.nats.CONNECT_TIMEOUT_SECONDS", 0.2)
    address = f"127.0.0.1:{find_free_port()}"
    with pytest.raises(UnavailableError, match=f"nats://{address}") as error_info:
        async with NatsBus.open(f"nats://me:hunter2@{address}"):
            pass
    assert "hunter2" not in str(error_info.value)


async def test_a_cancellation_that_races_with_a_response_is_not_lost(bus):
    async def send_requests_forever():
        while True:
            await bus.request("echo", b"", 5)

    for iteration_count in range(40):
        async with bus.subscribe("echo") as subscription:
            request_task = asyncio.create_task(send_requests_forever())
            delivery = await anext(subscription)
            await bus.publish(delivery.reply_to, b"")
            for _ in range(iteration_count):
                await asyncio.sleep(0)
            request_task.cancel()
            assert (await asyncio.wait([request_task], timeout=2))[0]
            assert request_task.cancelled()
