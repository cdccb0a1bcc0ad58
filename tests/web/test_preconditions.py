"""Tests conditional REST updates with `If-Match` and `If-None-Match`."""

import asyncio

import pytest

from tests.support.client import connect

SHOP = "name: shop\ninstructions: Sell {}.\n"
RESOURCES = {
    "profile": ("/v1/users/ana", "/v1/users/ana", lambda text: {"json": {"name": text}}),
    "scenario": (
        "/v1/scenarios/shop",
        "/v1/scenarios/shop/source",
        lambda text: {"content": SHOP.format(text)},
    ),
}


class Resource:
    """A REST client for one of `RESOURCES`."""

    def __init__(self, http, kind):
        self._http = http
        self._write_url, self._read_url, self._build_body = RESOURCES[kind]

    async def put(self, text, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return await self._http.put(self._write_url, headers=headers, **self._build_body(text))

    async def get(self):
        return await self._http.get(self._read_url)

    async def delete(self):
        (await self._http.delete(self._write_url)).raise_for_status()


@pytest.fixture(params=RESOURCES)
def resource(request, cuecard):
    return Resource(cuecard.http, request.param)


async def test_a_stale_update_is_refused_and_changes_nothing(resource):
    await resource.put("first")
    entity_tag = (await resource.get()).headers["ETag"]
    assert (await resource.put("second", if_match=entity_tag)).status_code == 200
    response = await resource.put("stale", if_match=entity_tag)
    assert response.status_code == 412
    assert "has changed" in response.json()["detail"]
    assert "second" in (await resource.get()).text


async def test_one_of_several_concurrent_updates_succeeds(resource):
    entity_tag = (await resource.put("first")).headers["ETag"]
    responses = await asyncio.gather(
        *(resource.put(f"edit {index}", if_match=entity_tag) for index in range(5))
    )
    assert sorted(response.status_code for response in responses) == [200, 412, 412, 412, 412]


async def test_a_stale_update_does_not_recreate_what_was_removed(resource):
    entity_tag = (await resource.put("first")).headers["ETag"]
    await resource.delete()
    assert (await resource.put("stale", if_match=entity_tag)).status_code == 412
    assert (await resource.get()).status_code == 404
    await resource.put("another")
    assert (await resource.put("stale", if_match=entity_tag)).status_code == 412


async def test_if_none_match_only_creates(resource):
    assert (await resource.put("first", if_none_match="*")).status_code == 200
    assert (await resource.put("second", if_none_match="*")).status_code == 412


async def test_a_tag_that_a_proxy_marked_as_weak_matches(resource):
    entity_tag = (await resource.put("first")).headers["ETag"]
    assert (await resource.put("second", if_match=f'"0", W/{entity_tag}')).status_code == 200


async def test_a_lesson_does_not_make_a_profile_stale(cuecard):
    profile = Resource(cuecard.http, "profile")
    entity_tag = (await profile.put("first")).headers["ETag"]
    async with connect(cuecard.url, "math-tutor", user="ana", output="text") as client:
        await client.wait_for_reply()
        await client.request_reply("1")
    assert (await profile.put("second", if_match=entity_tag)).status_code == 200
