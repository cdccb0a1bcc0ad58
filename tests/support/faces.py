"""Fixtures and helpers for a real face model: portraits, enrollment and a simulated camera."""

import asyncio
import base64
from contextlib import asynccontextmanager
from functools import cache
from itertools import count
from types import SimpleNamespace

import pytest

from cuecard.concurrency.tasks import run_in_background
from testkit.datasets.faces import link_dlib_models, render_camera_frame

PORTRAIT_IDS = {"ana": "001", "bo": "004", "cy": "005", "di": "007"}
render_cached_frame = cache(render_camera_frame)


@pytest.fixture(scope="session")
def face_model(data, tmp_path_factory):
    return str(link_dlib_models(data, tmp_path_factory.mktemp("face-model")))


@pytest.fixture(scope="session")
def people(data):
    """Return the paths of an enrollment image and a camera image for each person, by name."""
    directories = {
        name: data / "faces" / "london" / number for name, number in PORTRAIT_IDS.items()
    }
    return {
        name: SimpleNamespace(
            enrollment_image=directory / "neutral.jpg", camera_image=directory / "smiling.jpg"
        )
        for name, directory in directories.items()
    }


async def enroll_face(cuecard, user, *images, **fields):
    files = [("picture", (image.name, image.read_bytes())) for image in images]
    path, fields = f"/v1/users/{user}/face", {"consent": "true", **fields}
    return await cuecard.http.post(path, files=files, data=fields, timeout=60)


async def identify_face(cuecard, image):
    files = {"picture": image.read_bytes()}
    return (await cuecard.http.post("/v1/identifications", files=files, timeout=60)).json()["user"]


@asynccontextmanager
async def stream_camera(client):
    """Send camera frames, and yield a function that sets which person they show."""
    placements = ()

    def show_person(person=None):
        nonlocal placements
        placements = ((person.camera_image, 100, 440),) if person else ()

    async def send_frames():
        for number in count():
            image = base64.b64encode(render_cached_frame(placements, number % 4)).decode()
            await client.connection.send({"type": "cuecard.camera.frame", "image": image})
            await asyncio.sleep(0.1)

    async with run_in_background(send_frames()):
        yield show_person
