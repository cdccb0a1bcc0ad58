"""Redis and NATS faults that leave a connection open or close it permanently."""

import asyncio
import shutil
import signal
from contextlib import asynccontextmanager, closing, suppress

import pytest
from redis.asyncio import Redis

from cuecard.bus.nats import NatsBus
from cuecard.concurrency.tasks import open_task_spawner, run_until_first_completes
from cuecard.errors import UnavailableError
from cuecard.store.redis import RedisStore
from testkit.harness import servers
from testkit.harness.processes import find_free_port, is_port_open, run_child_process
from tests.support.client import wait_until


@asynccontextmanager
async def proxy_redis(get_port):
    """Like a managed Redis's address: only a new connection follows a switchover."""

    async def copy_stream(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def forward_connection(reader, writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", get_port())
        with closing(writer), closing(server_writer):
            await run_until_first_completes(
                copy_stream(reader, server_writer), copy_stream(server_reader, writer)
            )

    async with (
        open_task_spawner() as spawn,
        await asyncio.start_server(
            lambda *streams: spawn(forward_connection(*streams)), "127.0.0.1", 0
        ) as server,
    ):
        yield f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def demote_redis(url):
    async with Redis.from_url(url) as client:
        await client.replicaof("127.0.0.1", find_free_port())


async def test_writes_and_reads_follow_a_redis_switchover(tmp_path_factory):
    with (
        servers.create_redis_server(tmp_path_factory.mktemp("old")) as old_primary,
        servers.create_redis_server(tmp_path_factory.mktemp("new")) as new_primary,
    ):
        primary = old_primary
        async with proxy_redis(lambda: primary.ports[0]) as url, RedisStore.open(url) as store:
            await asyncio.gather(*(store.put("k", b"old") for _ in range(8)))
            await demote_redis(old_primary.url)
            primary = new_primary
            assert await store.put("k", b"new")
            entries = await asyncio.gather(*(store.get("k") for _ in range(8)))
    assert {entry.data for entry in entries} == {b"new"}


async def test_a_read_only_redis_is_unhealthy(redis_url):
    async with RedisStore.open(redis_url) as store:
        await demote_redis(redis_url)
        with pytest.raises(UnavailableError, match="read only replica"):
            await store.check_health()


@pytest.mark.skipif(not shutil.which("nats-server"), reason="it signals a nats-server on PATH")
async def test_subscriptions_survive_a_nats_authorization_error(tmp_path):
    port, config = find_free_port(), tmp_path / "nats.conf"

    def set_password(password):
        users = f"[{{user: cuecard, password: {password}}}]"
        config.write_text(f"listen: 127.0.0.1:{port}\nauthorization {{users: {users}}}")

    async def find_health_error():
        try:
            await bus.check_health()
        except UnavailableError as error:
            return str(error)

    async def is_connected():
        return bus.is_connected

    set_password("first")
    with run_child_process(["nats-server", "-c", config], tmp_path / "nats.log") as server:
        server.wait_until(lambda: is_port_open(port))
        async with (
            NatsBus.open(f"nats://cuecard:first@127.0.0.1:{port}") as bus,
            bus.subscribe("subject") as subscription,
        ):
            set_password("second")
            server.process.send_signal(signal.SIGHUP)
            await wait_until(find_health_error)
            assert "authorization violation" in (await find_health_error()).lower()
            set_password("first")
            server.process.send_signal(signal.SIGHUP)
            await wait_until(is_connected)
            await bus.publish("subject", b"data")
            assert (await anext(subscription)).data == b"data"
