"""Measures latency through the REST API."""

import io
import json
from functools import partial
from itertools import count
from pathlib import Path

from PIL import Image

from loadtests.benchmarks.interfaces.fixtures import STAGE_COUNT, BenchmarkFixture
from testkit.datasets.faces import list_images_by_person

IMAGE_SIDE_PIXELS = 800
PLAN_STEP_COUNT = 4


def _resize_to_jpeg(file: Path, side_pixels: int) -> bytes:
    with Image.open(file) as image:
        image.convert("RGB").resize((side_pixels, side_pixels)).save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()


def build_robot_plan(fixture: BenchmarkFixture) -> str:
    places = ("sink", "desk") * (PLAN_STEP_COUNT * fixture.scale // 2)
    return json.dumps([{"skill": "go_to", "args": {"place": place}} for place in places])


async def measure_rest(fixture: BenchmarkFixture) -> None:
    send_request = fixture.send_request
    session_id = fixture.clients[0].session_id
    task_indexes = count()
    enroll_indexes, delete_indexes = count(), count()
    reads = {
        "list sessions": "sessions",
        "show a session": f"sessions/{session_id}",
        "list its turns": f"sessions/{session_id}/turns",
        "list scenarios": "scenarios",
        "list people": "users",
        "export a person": "users/p0/export",
        "all results as CSV": "results.csv",
        "list tools": "tools",
        "list replicas": "replicas",
        "a robot's map": "robots/home/floor",
    }
    for name, path in reads.items():
        await fixture.measure_operation(f"REST: {name}", partial(send_request, "GET", path), 3)

    def generate_scenario() -> str:
        return fixture.generate_scenario("long", STAGE_COUNT * fixture.scale)

    side_pixels = round(IMAGE_SIDE_PIXELS * fixture.scale**0.5)
    faces = [
        image_paths
        for image_paths in list_images_by_person(fixture.data_directory).values()
        if "london" in str(image_paths[0])
    ]
    sampled_faces = fixture.random.sample(faces, 3)
    enrollment_images, probe_images = (
        iter([_resize_to_jpeg(image_paths[index], side_pixels) for image_paths in sampled_faces])
        for index in (0, 1)
    )
    writes = {
        "check a scenario": lambda: send_request(
            "POST", "scenario-checks", content=generate_scenario()
        ),
        "store a scenario": lambda: send_request(
            "PUT", "scenarios/long", content=generate_scenario()
        ),
        "save a profile": lambda: send_request(
            "PUT", "users/p3", json={"biography": fixture.generate_words(20)}
        ),
        "issue a token": lambda: send_request("POST", "tokens", json={}),
        "enrol a face": lambda: send_request(
            "POST",
            f"users/face{next(enroll_indexes)}/face",
            files={"picture": next(enrollment_images)},
            data={"consent": "true"},
        ),
        "identify a picture": lambda: send_request(
            "POST", "identifications", files={"picture": next(probe_images)}
        ),
        "forget a person": lambda: send_request("DELETE", f"users/face{next(delete_indexes)}"),
        "check a robot's plan": lambda: send_request(
            "PUT",
            f"robots/home/tasks/t{next(task_indexes)}",
            json={"plan": build_robot_plan(fixture)},
        ),
    }
    for name, operation in writes.items():
        await fixture.measure_operation(f"REST: {name}", operation, 3)
