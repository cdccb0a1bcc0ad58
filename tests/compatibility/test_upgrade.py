"""Today's services start on the data of a released deployment, on either store."""

import pytest

from tests.compatibility.flattening import flatten_value
from tests.compatibility.served_surfaces import wait_for_robot
from tests.compatibility.stored_data import read_json, restore_redis, restore_sqlite
from tests.support.client import connect, wait_until
from tests.support.robots import write_home_world

RELEASED = read_json("responses.json")


@pytest.fixture(params=["sqlite", "redis"])
def store_settings(request, tmp_path):
    if request.param == "sqlite":
        restore_sqlite("deployment", tmp_path / "data")
        return {}
    restore_redis("deployment", redis_url := request.getfixturevalue("redis_url"))
    return {"redis_url": redis_url, "nats_url": request.getfixturevalue("nats_url")}


@pytest.fixture
async def upgraded(store_settings, start_cuecard, tmp_path):
    return await start_cuecard(
        **store_settings, token="operator-token-for-tests", worlds_dir=write_home_world(tmp_path)
    )


async def test_rest_returns_what_the_release_returned(upgraded, subtests):
    await wait_for_robot(upgraded)
    for path, expected in RELEASED["responses"].items():
        with subtests.test(path=path):
            actual = set(flatten_value((await upgraded.http.get(path)).json()))
            assert [line for line in flatten_value(expected) if line not in actual] == []


async def test_a_kiosk_signs_in_with_a_released_code(upgraded):
    async with connect(upgraded.url, token=RELEASED["kiosk_token"], events="cuecard") as client:
        await client.connection.send({"type": "cuecard.sign_in", "code": RELEASED["code"]})
        assert (await client.wait_for_event("cuecard.visit"))["user"] == "ana"


async def test_a_released_token_resumes_a_lesson_and_finishes_it_into_one_result(upgraded):
    async def get_completed_results():
        results = (await upgraded.http.get("/v1/results")).json()
        return results if any(result["status"] == "completed" for result in results) else None

    async with connect(upgraded.url, "quiz", RELEASED["user_token"], output="text") as client:
        assert "What is 4 plus 3?" in await client.wait_for_reply()
        await client.request_reply("7")
        await client.request_reply("9")
        results = await wait_until(get_completed_results)
    (released_result,) = RELEASED["responses"]["/v1/results"]
    assert [result["run"] for result in results] == [released_result["run"]]
    assert results[0]["right"] == 3
    assert results[0]["attempts"] == released_result["attempts"] + 2
