"""The console when something is down, in Chromium."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from cuecard.observability.metrics import ERRORS
from testkit.harness import servers
from tests.support.browser import assert_accessible, open_page

FAILED_REQUESTS = "Failed to load"


def get_tile(page, name):
    return page.locator("section.card", has=page.get_by_role("heading", name=name, exact=True))


async def test_an_absent_service_and_a_missing_face_model_are_named(cuecard):
    async with open_page(f"{cuecard.url}/console/#health") as page:
        await expect(get_tile(page, "robot")).to_contain_text("Down")
        await expect(get_tile(page, "vision")).to_contain_text(re.compile("Degraded.*face model"))
        await expect(get_tile(page, "gateway")).to_contain_text("1 running")
        await assert_accessible(page)


async def test_an_error_is_counted_once_for_services_that_share_a_process(cuecard):
    ERRORS.labels("handler").inc()
    async with open_page(f"{cuecard.url}/console/#health") as page:
        await expect(get_tile(page, "web")).to_contain_text("1 running")
        assert await page.locator("dt", has_text="Errors").count() == 1


@pytest.mark.parametrize(
    ("server_name", "tile_name", "cause", "service_state"),
    [
        ("redis", "store", "Cannot use Redis", "needs the store"),
        ("nats", "bus", "Cannot use NATS", "Unknown"),
    ],
)
async def test_a_stopped_server_is_named(
    start_cuecard, tmp_path, server_name, tile_name, cause, service_state
):
    with getattr(servers, f"create_{server_name}_server")(tmp_path) as server:
        cuecard = await start_cuecard(**{f"{server_name}_url": server.url})
        async with open_page(
            f"{cuecard.url}/console/#health", expected_errors=FAILED_REQUESTS
        ) as page:
            await expect(get_tile(page, "gateway")).to_contain_text("1 running")
            await asyncio.to_thread(server.stop)
            await expect(get_tile(page, tile_name)).to_contain_text(re.compile(f"Down.*{cause}"))
            await expect(get_tile(page, "gateway")).to_contain_text(service_state)
            await asyncio.to_thread(server.start)
            await expect(get_tile(page, "gateway")).to_contain_text("1 running")


async def test_a_section_that_is_opened_while_the_server_is_down_recovers(cuecard):
    await cuecard.http.put("/v1/users/ana", json={})
    async with open_page(f"{cuecard.url}/console/", expected_errors=FAILED_REQUESTS) as page:
        await expect(page.get_by_text("Nobody is talking")).to_be_visible()
        await page.route("**/v1/**", lambda route: route.abort())
        await page.get_by_role("link", name="People").click()
        await expect(page.get_by_text("The server cannot be reached")).to_be_visible()
        await page.unroute("**/v1/**")
        await expect(page.get_by_role("heading", name="ana")).to_be_visible()
        await expect(page.get_by_text("The server cannot be reached")).to_be_hidden()


async def test_a_console_that_is_loaded_while_the_api_is_down_recovers(cuecard):
    async with open_page("about:blank", expected_errors=FAILED_REQUESTS) as page:
        await page.route("**/v1/**", lambda route: route.abort())
        await page.goto(f"{cuecard.url}/console/")
        await expect(page.get_by_text("The server cannot be reached")).to_be_visible()
        await page.unroute("**/v1/**")
        await expect(page.get_by_text("Nobody is talking")).to_be_visible()
