"""Tests that a pending erasure completes automatically, and that enrollment is atomic."""

import asyncio
import json

import pytest

from cuecard.bus.rpc import send_request
from cuecard.messages.users import DeleteUser
from cuecard.messages.vision import DeleteFaces
from cuecard.settings import Settings
from tests.support.client import wait_until_equal
from tests.support.embedded import disconnect_subjects, run_cuecard
from tests.support.faces import enroll_face, identify_face


@pytest.fixture
async def cuecard(start_cuecard, face_model):
    return await start_cuecard(face_model=face_model)


async def get_json(cuecard, path):
    return (await cuecard.http.get(f"/v1/{path}")).json()


@pytest.mark.parametrize("path", ["users/ana", "users/ana/face"])
async def test_a_pending_erasure_stops_matching_and_then_completes(cuecard, people, path):
    await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
    assert await identify_face(cuecard, people["ana"].camera_image) == "ana"
    with disconnect_subjects(cuecard, DeleteFaces.topic):
        response = await cuecard.http.delete(f"/v1/{path}")
        assert response.status_code == 503
        assert "completes by itself" in response.json()["detail"]
        (erasure,) = await get_json(cuecard, "erasures")
        assert erasure["pending_services"] == ["vision"]
        assert await identify_face(cuecard, people["ana"].camera_image) is None
        assert (
            await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
        ).status_code == 409
    await wait_until_equal(lambda: get_json(cuecard, "erasures"), [])
    assert await cuecard.runtime.store.list_keys("face:") == []


async def test_an_erasure_completes_after_a_restart(start_cuecard, tmp_path):
    async with run_cuecard(Settings(data_dir=tmp_path / "data", face_model=str(tmp_path))) as first:
        await first.http.put("/v1/users/ana", json={"name": "Ana"})
        with disconnect_subjects(first, "cuecard.prompt."):
            assert (await first.http.delete("/v1/users/ana")).status_code == 503
            assert (await first.http.put("/v1/users/ana", json={})).status_code == 409
    second = await start_cuecard()
    await wait_until_equal(lambda: get_json(second, "users"), [])


async def test_a_late_request_does_not_erase_a_new_user_with_the_same_id(cuecard, people):
    await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
    for request_type in (DeleteFaces, DeleteUser):
        await send_request(cuecard.runtime.bus, request_type(user="ana", erasure="e_complete"))
    assert await get_json(cuecard, "users") == ["ana"]
    assert await identify_face(cuecard, people["ana"].camera_image) == "ana"


@pytest.mark.parametrize("profile", [{"name": "x" * 201}, {"scenario": "absent"}])
async def test_a_rejected_profile_stores_no_face_or_user(cuecard, people, profile):
    response = await enroll_face(
        cuecard, "ana", people["ana"].enrollment_image, profile=json.dumps(profile)
    )
    assert response.status_code == 422
    assert await get_json(cuecard, "users") == []
    assert await cuecard.runtime.store.list_keys("face:") == []


async def test_a_face_is_rolled_back_if_its_user_is_not_stored(cuecard, people):
    with disconnect_subjects(cuecard, "cuecard.prompt."):
        assert (
            await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
        ).status_code == 503
    assert await cuecard.runtime.store.list_keys("face:") == []


async def test_a_repeated_enrollment_is_stored_once(cuecard, people):
    await asyncio.gather(
        *(enroll_face(cuecard, "ana", people["ana"].enrollment_image) for _ in range(2))
    )
    assert len((await get_json(cuecard, "users/ana/export"))["faces"]["enrolments"]) == 1


async def test_the_latest_consent_holds_after_the_clock_steps_back(cuecard, people, step_clock):
    ana = people["ana"]
    await enroll_face(cuecard, "ana", ana.enrollment_image, group=["lobby", "library"])
    step_clock(-3600)
    await enroll_face(cuecard, "ana", ana.enrollment_image, group="lobby")
    await enroll_face(cuecard, "ana", ana.camera_image)
    enrolments = (await get_json(cuecard, "users/ana/export"))["faces"]["enrolments"]
    assert sorted(len(enrolment["groups"]) for enrolment in enrolments) == [1, 1, 2]
