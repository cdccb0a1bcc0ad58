"""The Compose stack on a Docker engine: `make smoke`.

SMOKE_WITHOUT names services to leave out, and SMOKE_OVERRIDE another Compose file, for an engine
that cannot pull every image or reach the model hub.
"""

import asyncio
import os
import shutil
import ssl
import subprocess

import httpx2
import pytest

from testkit.harness.processes import build_environment, find_free_port
from tests.support.client import connect, wait_until_equal
from tests.support.models import generate_silence, resample_for_whisper
from tests.support.operator import connect_operator
from tests.support.project import REPOSITORY_ROOT, get_command_output

pytestmark = [pytest.mark.smoke, pytest.mark.timeout(1500)]
PORT_NAMES = ("web", "nats", "prometheus", "grafana", "https")
EXCLUDED_SERVICES = os.environ.get("SMOKE_WITHOUT", "").split()


class ComposeStack:
    """One Compose project on free ports. Calling it runs a `docker compose` subcommand."""

    def __init__(self, settings):
        self.ports = {name: find_free_port() for name in PORT_NAMES}
        self.env = build_environment(settings) | {
            f"{name.upper()}_PORT": str(port) for name, port in self.ports.items()
        }
        self.env["HTTPS_PORT"] = f"127.0.0.1:{self.ports['https']}"
        program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        files = filter(
            None, [REPOSITORY_ROOT / "docker-compose.yml", os.environ.get("SMOKE_OVERRIDE")]
        )
        self.command = [*program, "-p", f"cuecard-smoke-{os.getpid()}", "--profile", "https"]
        self.command += [
            "--env-file",
            os.devnull,
            *(part for file in files for part in ("-f", file)),
        ]

    def __call__(self, *arguments):
        return get_command_output(*self.command, *arguments, env=self.env)

    def up(self):
        services = set(self("config", "--services").split()) - {
            "secrets",
            "models",
            *EXCLUDED_SERVICES,
        }
        self("up", "--wait", *services)

    def get_url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def read_secret(self, name, service="web"):
        return self("exec", "-T", service, "cat", f"/secrets/{service}/{name}")


@pytest.fixture(scope="module")
def stack(small_models):
    stack = ComposeStack(small_models)
    try:
        stack.up()
        yield stack
    finally:
        subprocess.run([*stack.command, "logs", "--tail", "30"], env=stack.env)
        stack("down", "--volumes")


async def test_the_stack_answers_speech_and_applies_a_scenario_change_from_the_host(
    stack, piper, whisper
):
    token, password = stack.read_secret("cuecard_token"), stack.read_secret("publisher_password")
    async with (
        connect_operator(
            f"nats://publisher:{password}@127.0.0.1:{stack.ports['nats']}"
        ) as publish_change,
        connect(stack.get_url("web"), token=token) as client,
    ):
        await client.send_audio(
            (await piper.synthesize("What is the capital of France?")).pcm + generate_silence(2)
        )
        assert "Paris" in await client.wait_for_reply()
        assert (
            "Paris"
            in (await whisper.transcribe(resample_for_whisper(client.get_last_audio()))).text
        )
        assert (await publish_change({"session": "*", "scenario": "closing"}))[0] == "changed"
        assert await client.wait_for_reply() == "We close in five minutes."
        await asyncio.to_thread(
            stack, "exec", "-T", "web", "cuecard", "scenario", "switch", "storytelling"
        )
        assert "story" in await client.wait_for_reply()
    logs = stack("logs")
    assert not [secret for secret in (token, password, "France", "Paris") if secret in logs]


async def test_prometheus_scrapes_every_service(stack):
    async def get_ready_services():
        async with httpx2.AsyncClient(base_url=stack.get_url("prometheus")) as http:
            response = await http.get("/api/v1/query", params={"query": "cuecard_ready"})
        return {series["metric"]["service"] for series in response.json()["data"]["result"]}

    optional = {"tools", "vision", "avatar", "robot"}
    await wait_until_equal(get_ready_services, {"web", "audio", "prompt", "gateway", *optional})


@pytest.mark.skipif("grafana" in EXCLUDED_SERVICES, reason="SMOKE_WITHOUT")
def test_grafana_has_the_dashboards(stack):
    admin = ("admin", stack.read_secret("password", "grafana"))
    dashboards = httpx2.get(f"{stack.get_url('grafana')}/api/search?tag=cuecard", auth=admin).json()
    assert {dashboard["uid"] for dashboard in dashboards} == {
        "cuecard-latency",
        "cuecard-operations",
    }


@pytest.mark.skipif("https" in EXCLUDED_SERVICES, reason="SMOKE_WITHOUT")
def test_https_serves_the_api_and_hides_the_metrics(stack):
    root = stack("exec", "-T", "https", "cat", "/data/caddy/pki/authorities/local/root.crt")
    url = f"https://localhost:{stack.ports['https']}"
    headers = {"Authorization": f"Bearer {stack.read_secret('cuecard_token')}", "Origin": url}
    with httpx2.Client(base_url=url, verify=ssl.create_default_context(cadata=root)) as http:
        assert http.get("/v1/me", headers=headers).json()["role"] == "operator"
        assert http.get("/metrics").status_code == 404


def test_services_are_not_root_and_redis_needs_its_password(stack):
    assert stack("exec", "-T", "gateway", "id", "-u").strip() == "10001"
    assert "NOAUTH" in stack("exec", "-T", "redis", "sh", "-c", "redis-cli ping || true")


async def test_stored_data_survives_killing_and_replacing_every_container(stack):
    token = stack.read_secret("cuecard_token")
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(base_url=stack.get_url("web"), headers=headers) as http:
        code = (await http.post("/v1/kiosks", json={"device": "door"})).json()["code"]
        kiosk = (await http.post("/v1/pairing", json={"code": code})).json()["token"]
    stack("kill")
    stack("down")
    stack.up()
    assert stack.read_secret("cuecard_token") == token
    assert "preparing model" not in stack("logs", "models")
    async with connect(stack.get_url("web"), token=kiosk) as client:
        assert "Rome" in await client.request_reply("What is the capital of Italy?")
