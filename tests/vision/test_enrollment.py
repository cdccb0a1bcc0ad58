"""Tests enrollment, identification, export and erasure, with the real models."""

import asyncio
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support.commands import parse_json_lines, run_cli
from tests.support.faces import enroll_face, identify_face

EXIF_ORIENTATION_TAG = 0x0112


@pytest.fixture
async def cuecard(start_cuecard, face_model):
    return await start_cuecard(face_model=face_model)


def write_image_variants(image, directory):
    sideways, exif = image.rotate(90), Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6
    for suffix in ("jpg", "webp", "heic"):
        sideways.save(directory / f"turned.{suffix}", exif=exif.tobytes(), quality=80)
    huge = Image.new("RGB", (8000, 6000), "grey")
    huge.paste(image.resize((4000, 4000), Image.Resampling.BILINEAR), (2000, 1000))
    huge.save(directory / "huge.jpg")
    transparent = Image.new("RGBA", (900, 900))
    transparent.paste(image, (100, 100))
    transparent.save(directory / "alpha.png")
    image.convert("L").save(directory / "grey.jpg")
    Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257).save(directory / "deep.png")
    image.convert("P").save(directory / "palette.png")
    image.convert("CMYK").save(directory / "print.jpg")
    image.crop((190, 170, 490, 540)).resize((1500, 1850)).save(directory / "close.jpg")
    return sorted(directory.glob("*.*"))


async def test_every_image_variant_enrolls_the_same_user(cuecard, people, tmp_path):
    (directory := tmp_path / "phone").mkdir()
    for file in write_image_variants(Image.open(people["ana"].enrollment_image), directory):
        response = await enroll_face(cuecard, "ana", file)
        assert response.status_code == 201, response.text
        assert await identify_face(cuecard, people["ana"].camera_image) == "ana", file.name
        assert (await cuecard.http.delete("/v1/users/ana/face")).status_code == 204
    assert await identify_face(cuecard, people["ana"].camera_image) is None


def build_decompression_bomb(side):
    def build_chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes((side // 8 + 1) * side), 1)
    return (
        b"\x89PNG\r\n\x1a\n"
        + build_chunk(b"IHDR", header)
        + build_chunk(b"IDAT", rows)
        + build_chunk(b"IEND", b"")
    )


async def test_an_invalid_image_is_rejected_with_its_cause_and_nothing_is_stored(
    cuecard, people, tmp_path
):
    ana, bo = (Image.open(people[name].enrollment_image) for name in ("ana", "bo"))
    await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
    initial_keys = await cuecard.runtime.store.list_keys("")
    Image.new("RGB", (1, 600), "teal").save(tmp_path / "wall.png")
    Image.fromarray(np.hstack([ana, bo])).save(tmp_path / "pair.jpg")
    bo.resize((80, 80)).save(tmp_path / "far.png")
    for suffix in ("jpg", "png", "webp", "heic"):
        bo.save(file := tmp_path / f"half.{suffix}")
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    for name, content in (
        ("bomb.png", build_decompression_bomb(20_000)),
        ("big.png", build_decompression_bomb(8800)),
        ("a.jpg", b""),
    ):
        (tmp_path / name).write_bytes(content)
    for user, images, expected_cause in [
        ("bo", ["wall.png"], "wall.png: no face"),
        ("bo", [people["bo"].enrollment_image, "pair.jpg"], "pair.jpg: it shows 2 faces"),
        ("bo", ["far.png"], "too small"),
        ("bo", [people["ana"].camera_image], "already enrolled as 'ana'"),
        ("ana", [people["bo"].camera_image], "not the face that is enrolled as 'ana'"),
        (
            "bo",
            [people["bo"].camera_image, people["cy"].camera_image],
            "Picture 2 shows a different face",
        ),
        *(("bo", [f"half.{kind}"], "truncated") for kind in ("jpg", "png", "webp", "heic")),
        *(("bo", [name], "70 megapixels") for name in ("bomb.png", "big.png")),
        ("bo", ["a.jpg"], "not a picture"),
        ("bo", [], "'picture'"),
    ]:
        response = await enroll_face(cuecard, user, *(tmp_path / image for image in images))
        assert response.status_code == 422, (images, response.text)
        assert expected_cause in response.text, (images, response.text)
    for consent in ("", "false"):
        assert (
            "consent"
            in (await enroll_face(cuecard, "bo", people["bo"].camera_image, consent=consent)).text
        )
    assert await cuecard.runtime.store.list_keys("") == initial_keys


async def test_one_face_cannot_be_enrolled_under_two_ids_at_once(cuecard, people):
    responses = await asyncio.gather(
        *(enroll_face(cuecard, id_, people["ana"].camera_image) for id_ in "abc")
    )
    assert sorted(response.status_code for response in responses) == [201, 422, 422]


async def test_the_cli_enrolls_identifies_exports_and_erases(cuecard, people, tmp_path):
    def run_user_command(*arguments):
        return asyncio.to_thread(run_cli, "user", *arguments, url=cuecard.url)

    ana, bo = people["ana"], people["bo"]
    assert "--consent" in (await run_user_command("add", "ana", ana.enrollment_image)).stderr
    parse_json_lines(
        await run_user_command(
            "add", "ana", ana.enrollment_image, "--consent", "--name", "Anabel", "--json"
        )
    )
    assert (
        await run_user_command("add", "ana", bo.enrollment_image, "--consent", "--name", "Bo")
    ).returncode == 1
    result = await run_user_command(
        "identify", ana.camera_image, tmp_path / "absent.jpg", bo.camera_image, "--json"
    )
    assert result.returncode == 1
    assert "absent.jpg: No such file" in result.stderr
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"file": str(ana.camera_image), "user": "ana"},
        {"file": str(bo.camera_image), "user": None},
    ]
    await cuecard.http.post("/v1/users/ana/code")
    await cuecard.http.post("/v1/tokens", json={"user": "ana"})
    (export,) = parse_json_lines(await run_user_command("export", "ana", "--json"))
    (face,) = export["faces"]["enrolments"]
    assert export["profile"]["name"] == "Anabel"
    assert export["has_code"]
    assert len(export["tokens"]) == 1
    assert face["model"] == "dlib-resnet-v1"
    assert face["consent"]["recorded_by"] == "operator"

    assert (await run_user_command("forget", "ana")).returncode == 0
    assert await identify_face(cuecard, ana.camera_image) is None
    assert await cuecard.runtime.store.list_keys("") == ["erasures:pending", "gallery:edition"]
    on_disk = b"".join(file.read_bytes() for file in (tmp_path / "data").iterdir())
    assert b"Anabel" not in on_disk
    assert face["templates"][0][:40].encode() not in on_disk
