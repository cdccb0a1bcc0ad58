"""Tests ultralytics itself, on models that the tests train. Run it with `make test-yolo`."""

import asyncio
import base64
import io
import json
import shutil
from random import Random

import pytest
from PIL import Image, ImageDraw

from cuecard.concurrency.tasks import run_in_background
from cuecard.messages.vision import ObjectsDetected
from cuecard_vision.yolo.loader import import_ultralytics
from testkit.datasets.faces import list_images_by_person
from tests.support.client import connect, wait_until_equal
from tests.support.commands import run_cli
from tests.support.faces import enroll_face, identify_face

pytestmark = [pytest.mark.yolo, pytest.mark.timeout(900)]
SIDE_PIXELS = 96
OBJECT_SHAPES = {"ball": ("ellipse", "red"), "box": ("rectangle", "blue")}


def test_analytics_and_trackers_are_off():
    enabled_settings = {
        name for name, value in import_ultralytics().settings.items() if value is True
    }
    assert enabled_settings == set()
    assert not import_ultralytics().utils.ONLINE


async def test_a_trained_classifier_identifies_users_and_is_deleted_on_erasure(
    start_cuecard, face_model, data, tmp_path
):
    cuecard, images_by_person = (
        await start_cuecard(face_model=face_model),
        list_images_by_person(data),
    )
    enrolled_users, unknown_users = (
        {
            person: images_by_person[person]
            for person in [p for p in images_by_person if p.startswith("orl")][part]
        }
        for part in (slice(3), slice(3, 8))
    )
    for person, images in enrolled_users.items():
        (directory := tmp_path / "people" / person).mkdir(parents=True)
        for image in images[:7]:
            shutil.copy(image, directory)

    def run_training():
        settings = {"face_model": face_model, "data_dir": tmp_path / "data"}
        return asyncio.to_thread(run_cli, "user", "train", tmp_path / "people", **settings)

    assert "Enrol these users first" in (await run_training()).stderr
    for person, images in enrolled_users.items():
        await enroll_face(cuecard, person, *images[:3])
    assert (result := await run_training()).returncode == 0, result.stderr
    unseen = [
        (person, image)
        for person, user_images in enrolled_users.items()
        for image in user_images[7:]
    ]
    results = [await identify_face(cuecard, image) == person for person, image in unseen]
    print(f"{sum(results)} of {len(results)} unseen pictures named")
    assert sum(results) >= len(results) - 2
    assert {
        await identify_face(cuecard, p)
        for user_images in unknown_users.values()
        for p in user_images[:4]
    } == {None}

    first, second = list(enrolled_users)[:2]
    assert (await cuecard.http.get(f"/v1/users/{first}/export")).json()["faces"]["in_recogniser"]
    await cuecard.http.delete(f"/v1/users/{first}")
    assert await cuecard.runtime.store.list_keys("recogniser") == []
    assert [await identify_face(cuecard, enrolled_users[p][0]) for p in (first, second)] == [
        None,
        second,
    ]


def draw_object(label, random):
    size = random.randint(28, 50)
    x, y = (random.randint(0, SIDE_PIXELS - size) for _ in "xy")
    image = Image.new("RGB", (SIDE_PIXELS, SIDE_PIXELS), (random.randint(150, 255),) * 3)
    shape, color = OBJECT_SHAPES[label]
    getattr(ImageDraw.Draw(image), shape)((x, y, x + size, y + size), color)
    return image, [
        (x + size / 2) / SIDE_PIXELS,
        (y + size / 2) / SIDE_PIXELS,
        size / SIDE_PIXELS,
        size / SIDE_PIXELS,
    ]


@pytest.fixture
def detector(tmp_path):
    random = Random(1)
    for directory_name in ("images", "labels"):
        (tmp_path / directory_name).mkdir()
    for index in range(128):
        image, box = draw_object(list(OBJECT_SHAPES)[index % 2], random)
        image.save(tmp_path / "images" / f"{index}.png")
        (tmp_path / "labels" / f"{index}.txt").write_text(" ".join(map(str, [index % 2, *box])))
    dataset_config = {
        "path": str(tmp_path),
        "train": "images",
        "val": "images",
        "names": list(OBJECT_SHAPES),
    }
    (tmp_path / "things.yaml").write_text(json.dumps(dataset_config))
    training_options = {
        "val": False,
        "plots": False,
        "amp": False,
        "workers": 0,
        "mosaic": 0,
        "nbs": 16,
    }
    import_ultralytics().YOLO("yolo11n.yaml").train(
        data=tmp_path / "things.yaml",
        project=tmp_path,
        epochs=30,
        imgsz=SIDE_PIXELS,
        **training_options,
    )
    return next(tmp_path.rglob("last.pt"))


async def test_detected_objects_reach_the_prompt_and_the_bus(start_cuecard, detector):
    cuecard = await start_cuecard(object_model=str(detector))
    draw_object("ball", Random(2))[0].save(jpeg := io.BytesIO(), "JPEG")
    frame = {"type": "cuecard.camera.frame", "image": base64.b64encode(jpeg.getvalue()).decode()}

    async def send_frames():
        while True:
            await client.connection.send(frame)
            await asyncio.sleep(0.2)

    async with (
        connect(cuecard.url, output="text") as client,
        cuecard.runtime.bus.subscribe(ObjectsDetected.topic.format(session="*")) as scenes,
    ):
        async with run_in_background(send_frames()):
            detected = ObjectsDetected.decode((await asyncio.wait_for(anext(scenes), 60)).data)
            assert detected.things[0].label == "ball"
            await wait_until_equal(
                lambda: client.request_reply("Hi"), "know (Your camera shows: ball.) Hi"
            )
        await wait_until_equal(lambda: client.request_reply("Hi"), "know Hi")
