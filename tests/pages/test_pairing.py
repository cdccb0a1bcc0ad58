"""Authentication of the page by pairing link and by typed token."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.browser import NETWORK_ERRORS, assert_accessible, open_page
from tests.support.commands import parse_json_lines, run_cli

OPERATOR_TOKEN = "the-operators-own-token"


@pytest.fixture
async def cuecard(start_cuecard):
    return await start_cuecard(token=OPERATOR_TOKEN)


@pytest.fixture
async def pairing_link(cuecard):
    code = (await cuecard.http.post("/v1/kiosks", json={"device": "door"})).json()["code"]
    return f"{cuecard.url}/?kiosk#pair={code}"


@pytest.fixture
async def page(enter_context):
    return await enter_context(open_page("about:blank", expected_errors=NETWORK_ERRORS))


async def expect_paired_kiosk(page):
    await expect(page.get_by_role("button", name="Touch to start")).to_be_visible()
    await expect(page.locator("#device")).to_have_text("door")


async def test_the_printed_link_opens_kiosk_mode(cuecard, page):
    arguments = ("kiosk", "pair", "door", "--json")
    result = await asyncio.to_thread(run_cli, *arguments, url=cuecard.url, token=OPERATOR_TOKEN)
    await page.goto(parse_json_lines(result)[0]["link"])
    await expect_paired_kiosk(page)


async def test_a_used_link_falls_back_to_the_stored_credential(page, pairing_link):
    await page.goto(pairing_link)
    await expect_paired_kiosk(page)
    await page.goto("about:blank")
    await page.goto(pairing_link)
    await expect_paired_kiosk(page)
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_pairing_request_that_fails_on_the_network_is_retried(page, pairing_link):
    await page.route("**/v1/pairing", lambda route: route.abort(), times=1)
    await page.goto(pairing_link)
    await expect_paired_kiosk(page)
    assert "pair" not in page.url


async def test_a_used_link_is_explained_on_another_device(cuecard, page, pairing_link):
    await cuecard.http.post("/v1/pairing", json={"code": pairing_link.partition("pair=")[2]})
    await page.goto(pairing_link)
    await expect(page.get_by_role("alert")).to_contain_text("Ask for a new one")


async def test_a_first_visit_asks_for_a_token_without_an_error(cuecard, page):
    await page.goto(cuecard.url)
    await expect(page.get_by_label("Token")).to_be_visible()
    await expect(page.get_by_role("alert")).to_have_count(0)
    await assert_accessible(page)


async def test_a_typed_token_is_checked_and_cleared_from_its_field(cuecard, page):
    await page.goto(cuecard.url)
    await page.get_by_label("Token").fill("a wrong token")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("was not accepted")
    await page.get_by_label("Token").fill(OPERATOR_TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Message")).to_be_visible()
    await expect(page.locator("#token")).to_have_value("")
