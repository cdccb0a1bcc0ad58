"""The shipped NATS configuration and generated secrets, and TLS, on the real servers."""

import asyncio
import os
import sys

import nats
import pytest
import trustme

from cuecard.bus.nats import NatsBus
from cuecard.errors import UnavailableError
from cuecard.store.redis import RedisStore
from testkit.harness.processes import find_free_port, is_port_open, run_child_process
from tests.support.client import connect
from tests.support.operator import connect_operator
from tests.support.project import REPOSITORY_ROOT, get_command_output, require_programs

pytestmark = require_programs("nats-server", "redis-server")


@pytest.fixture
def secrets(tmp_path):
    for volume in ("web", "services", "nats", "redis", "grafana"):
        (tmp_path / volume).mkdir()

    def generate_secrets():
        get_command_output(sys.executable, REPOSITORY_ROOT / "deploy/make_secrets.py", tmp_path)
        return {str(file.relative_to(tmp_path)): file.read_text() for file in tmp_path.glob("*/*")}

    generated_secrets = generate_secrets()
    assert generate_secrets() == generated_secrets
    return generated_secrets


@pytest.fixture
def nats_address(tmp_path, secrets):
    port, config = find_free_port(), tmp_path / "nats.conf"
    shipped_config = (REPOSITORY_ROOT / "deploy/nats/nats.conf").read_text()
    config.write_text(shipped_config.replace("/data", "data").replace("8222", "-1"))
    script = f". nats/env && exec nats-server -c {config} -a 127.0.0.1 -p {port}"
    with run_child_process(["sh", "-c", script], tmp_path / "nats.log", os.environ) as server:
        server.wait_until(lambda: is_port_open(port))
        yield f"127.0.0.1:{port}"


async def test_nats_needs_credentials(nats_address, monkeypatch):
    monkeypatch.setattr("cuecard.bus.nats.CONNECT_TIMEOUT_SECONDS", 3)
    with pytest.raises(UnavailableError, match="Authorization"):
        async with NatsBus.open(f"nats://{nats_address}"):
            pass


async def test_the_publisher_can_change_scenarios_and_do_nothing_else(
    nats_address, secrets, start_cuecard
):
    cuecard = await start_cuecard(
        nats_url=secrets["services/cuecard_nats_url"].replace("nats:4222", nats_address)
    )
    url = f"nats://publisher:{secrets['web/publisher_password']}@{nats_address}"
    async with connect_operator(url) as publish_change, connect(cuecard.url) as client:
        assert (await publish_change({"session": "*", "scenario": "storytelling"}))[0] == "changed"
        assert "story" in await client.wait_for_reply()

    permission_errors = asyncio.Queue()
    async with await nats.connect(url, error_cb=permission_errors.put) as publisher:
        for subject in (">", "cuecard.session.>", "cuecard.prompt.cue", "_INBOX.>"):
            await publisher.subscribe(subject)
            assert "permissions violation" in str(await permission_errors.get())
        for subject in ("cuecard.scenario.changed", "cuecard.prompt.open", "$JS.API.STREAM.LIST"):
            await publisher.publish(subject)
            assert "permissions violation" in str(await permission_errors.get())

        # A reply subject must not make the server publish on the publisher's behalf.
        bus = cuecard.runtime.bus
        async with (
            bus.subscribe("trap") as forged_replies,
            bus.subscribe("cuecard.scenario.rejected") as rejections,
        ):
            await publisher.publish("cuecard.scenario.change", b"{}", reply="trap")
            await anext(rejections)
            await bus.publish("trap", b"first")
            assert (await anext(forged_replies)).data == b"first"


async def test_the_publisher_can_stop_and_watch_a_robot_but_not_move_it(nats_address, secrets):
    service_url = secrets["services/cuecard_nats_url"].replace("nats:4222", nats_address)
    url = f"nats://publisher:{secrets['web/publisher_password']}@{nats_address}"
    permission_errors, robot = asyncio.Queue(), "cuecard.robot.home"
    async with (
        NatsBus.open(service_url) as bus,
        bus.subscribe(f"{robot}.stop") as stops,
        await nats.connect(url, error_cb=permission_errors.put) as publisher,
    ):
        statuses = await publisher.subscribe("cuecard.robot.*.status")
        await publisher.publish(f"{robot}.stop", reply=f"{robot}.reset")
        # The reply subject is dropped, or the response to a stop would reset the robot.
        assert (await anext(stops)).reply_to == ""
        await bus.publish(f"{robot}.status", b"at rest")
        assert (await statuses.next_msg(timeout=10)).data == b"at rest"
        for verb in ("plan", "start", "heartbeat", "reset", "status"):
            await publisher.publish(f"{robot}.{verb}")
            assert "permissions violation" in str(await permission_errors.get())
        await publisher.subscribe("cuecard.robot.>")
        assert "permissions violation" in str(await permission_errors.get())


@pytest.fixture
def ca_file(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "s.pem"
    )
    return tmp_path / "ca.pem"


async def test_both_servers_work_over_tls_and_an_unknown_certificate_is_rejected(
    ca_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("cuecard.bus.nats.CONNECT_TIMEOUT_SECONDS", 1)
    nats_port, redis_port = find_free_port(), find_free_port()
    nats_command = f"nats-server -a 127.0.0.1 -p {nats_port} --tls --tlscert s.pem --tlskey s.pem"
    redis_command = (
        f"redis-server --bind 127.0.0.1 --port 0 --tls-port {redis_port} --requirepass word "
        "--tls-cert-file s.pem --tls-key-file s.pem --tls-auth-clients no"
    )
    with (
        run_child_process(nats_command.split(), tmp_path / "nats.log") as server,
        run_child_process(redis_command.split(), tmp_path / "redis.log"),
    ):
        server.wait_until(lambda: is_port_open(nats_port) and is_port_open(redis_port))
        nats_url, redis_url = (
            f"tls://127.0.0.1:{nats_port}",
            f"rediss://:word@127.0.0.1:{redis_port}",
        )
        async with NatsBus.open(nats_url, ca_file) as bus, bus.subscribe("a") as inbox:
            await bus.publish("a", b"sealed")
            assert (await anext(inbox)).data == b"sealed"
        async with RedisStore.open(redis_url, ca_file) as store:
            assert await store.put("a", b"sealed")
        for connection in (NatsBus.open(nats_url), RedisStore.open(redis_url)):
            with pytest.raises(UnavailableError, match="certificate"):
                async with connection:
                    pass
