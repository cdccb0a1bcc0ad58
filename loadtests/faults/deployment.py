"""Runs the deployment under test and accesses it through the operator's REST API."""

import asyncio
import json
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx2
from ruamel.yaml import YAML

import cuecard_robot
from loadtests.faults import robot_skills
from loadtests.faults.booking_tool import BookingTool, serve_booking_tool
from loadtests.faults.load_balancer import run_load_balancer
from testkit.clients.conversation_client import load_short_clips
from testkit.datasets.faces import link_dlib_models
from testkit.datasets.speech import Clip
from testkit.harness.cluster import Cluster, run_cluster

WAIT_TIMEOUT_SECONDS = 30
IMAGE_TIMEOUT_SECONDS = 120
DRAIN_SECONDS = 20


@dataclass
class Deployment:
    """A cluster behind a load balancer, with the test data and clients for experiments."""

    cluster: Cluster
    directory: Path
    url: str
    http: httpx2.AsyncClient
    booking_tool: BookingTool
    clips: Iterator[Clip]
    unenrolled_directories: Iterator[Path]
    """Yields one directory of images per person who is not enrolled yet."""
    enrolled: dict[str, Path] = field(default_factory=dict)

    async def send_request(
        self, method: str, path: str, timeout_seconds: float = 2, **options: Any
    ) -> Any:
        """Send a REST request, retrying on transport errors and on HTTP 503."""
        deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                response = await self.http.request(method, path, timeout=timeout_seconds, **options)
                if response.is_success:
                    return response.json() if response.content else None
                if response.status_code != 503:
                    raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
            await asyncio.sleep(0.1)
        raise RuntimeError(f"{method} {path} had no response within {WAIT_TIMEOUT_SECONDS} s")

    async def change_scenario(self, session_id: str, scenario: object) -> None:
        """Send the change without retries, because a duplicate would restart the scenario."""
        change = {"session": session_id, "scenario": scenario}
        response = await self.http.post(
            "/scenario-changes", json=change, timeout=WAIT_TIMEOUT_SECONDS
        )
        if not response.is_success:
            raise RuntimeError(f"POST /scenario-changes failed: {response.text}")

    async def enroll_user(self, user: str) -> None:
        image_directory = next(self.unenrolled_directories)
        files = {"picture": (image_directory / "neutral.jpg").read_bytes()}
        form_fields = {"consent": "true"}
        await self.send_request(
            "POST", f"/users/{user}/face", IMAGE_TIMEOUT_SECONDS, files=files, data=form_fields
        )
        self.enrolled[user] = image_directory

    async def is_recognized(self, user: str) -> bool:
        """Identify `user` in a different image from the enrolled one."""
        files = {"picture": (self.enrolled[user] / "smiling.jpg").read_bytes()}
        identification = await self.send_request(
            "POST", "/identifications", IMAGE_TIMEOUT_SECONDS, files=files
        )
        return bool(identification["user"] == user)


async def wait_until(predicate: Callable[[], Awaitable[object]]) -> bool:
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not await predicate():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True


@asynccontextmanager
async def run_deployment(
    directory: Path, data_directory: Path, serve_command: Sequence[str]
) -> AsyncIterator[Deployment]:
    async with serve_booking_tool() as booking_tool:
        (tools_file := directory / "tools.yaml").write_text(json.dumps(booking_tool.tools_config))
        (face_model := directory / "face-model").mkdir()
        settings = {
            "tools_file": tools_file,
            "worlds_dir": _create_world_with_chime_skill(directory / "worlds"),
            "face_model": link_dlib_models(data_directory, face_model),
            "drain_seconds": DRAIN_SECONDS,
        }
        person_directories = _list_person_directories(data_directory)
        no_keepalive = httpx2.Limits(max_keepalive_connections=0)
        with run_cluster(
            directory, settings, serve_command=serve_command, syncs_each_write=True
        ) as cluster:
            async with (
                run_load_balancer(
                    lambda: [replica.url for replica in cluster.get_replicas("web")]
                ) as url,
                httpx2.AsyncClient(base_url=f"{url}/v1", limits=no_keepalive) as http,
            ):
                yield Deployment(
                    cluster,
                    directory,
                    url,
                    http,
                    booking_tool,
                    cycle(load_short_clips(data_directory)),
                    person_directories,
                )


def _list_person_directories(data_directory: Path) -> Iterator[Path]:
    return iter(
        sorted(
            image_path.parent for image_path in data_directory.glob("faces/london/*/smiling.jpg")
        )
    )


def _create_world_with_chime_skill(directory: Path) -> Path:
    shutil.copytree(Path(cuecard_robot.__file__).parent / "worlds", directory)
    world = YAML(typ="safe").load((file := directory / "home.world.yaml").read_text())
    chime = {"does": "ring the {bell} bell", "arguments": {"bell": ["first", "last"]}}
    world["skills"] = {"chime": chime | {"python": f"{robot_skills.__name__}:chime"}}
    world["simulator"]["speed"] = 3
    file.write_text(json.dumps(world))
    return directory
