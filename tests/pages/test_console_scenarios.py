"""The console's editor, preview, versions and scenario lists, in Chromium."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import assert_accessible, open_page, submit_message
from tests.support.client import connect

SHOP = "name: shop\ninstructions: Sell {}.\n"


async def store_scenario(cuecard, name, item="hats"):
    text = SHOP.format(item).replace("shop", name)
    (await cuecard.http.put(f"/v1/scenarios/{name}", content=text)).raise_for_status()


async def test_a_misspelt_field_is_marked_on_its_line(cuecard):
    async with open_page(f"{cuecard.url}/console/#scenarios") as page:
        editor = page.get_by_label("Scenario in YAML")
        await expect(editor).to_have_value(re.compile("name:"))
        await editor.fill(SHOP.format("hats") + "ending: You got {{ score.rigth }}.")
        await expect(page.locator(".faulty")).to_contain_text("ending: You got")
        await expect(page.locator(".fault")).to_contain_text("did you mean 'right'?")


async def test_the_preview_shows_the_cause_of_a_failed_turn(cuecard):
    stages = (
        "stages: [{name: a, ask: 'How many?', expect: number, set: {share: '{{ 6 / given }}'}}]"
    )
    async with open_page(f"{cuecard.url}/console/#scenarios") as page:
        editor = page.get_by_label("Scenario in YAML")
        await expect(editor).to_have_value(re.compile("name:"))
        await editor.fill(SHOP.format("hats") + stages)
        await page.get_by_role("button", name="Try it").click()
        await expect(page.get_by_role("log")).to_contain_text("How many?")
        await submit_message(page, "0")
        await expect(page.get_by_role("alert").filter(has_text="scenario failed")).to_contain_text(
            "zero"
        )


@pytest.mark.parametrize(("section", "label"), [("live", "Scenario"), ("people", "Their scenario")])
async def test_a_select_keeps_its_value_and_stays_current(cuecard, section, label):
    await store_scenario(cuecard, "shop")
    async with (
        connect(cuecard.url, user="ana"),
        open_page(f"{cuecard.url}/console/#{section}") as page,
    ):
        select = page.get_by_label(label)
        await expect(page.locator("dd").first).to_be_visible()
        await select.select_option("shop")
        await store_scenario(cuecard, "aardvark")
        await expect(select).to_contain_text("aardvark")
        await expect(select).to_have_value("shop")
        await cuecard.http.delete("/v1/scenarios/shop")
        await expect(select).to_contain_text("shop (not in the library)")
        await expect(select).to_have_value("shop")


async def test_a_version_of_a_withdrawn_scenario_is_opened_and_restored(cuecard):
    await store_scenario(cuecard, "shop", "hats")
    await store_scenario(cuecard, "shop", "boots")
    await cuecard.http.delete("/v1/scenarios/shop")
    async with open_page(f"{cuecard.url}/console/#scenarios") as page:
        editor = page.get_by_label("Scenario in YAML")
        await page.get_by_role("button", name="shop withdrawn").click()
        await expect(editor).to_have_value(SHOP.format("boots"))
        await page.get_by_role("button", name="Open").nth(1).click()
        await expect(editor).to_have_value(SHOP.format("hats"))
        await assert_accessible(page)
        await page.get_by_role("button", name="Save").click()
        await expect(page.get_by_role("cell", name="3, in use")).to_be_visible()
    assert (await cuecard.http.get("/v1/scenarios/shop/source")).json()["text"] == SHOP.format(
        "hats"
    )
