"""The console's People and Kiosks sections, in Chromium."""

import re
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.support.browser import assert_accessible, open_page
from tests.support.embedded import disconnect_subjects
from tests.support.faces import enroll_face, identify_face

TOKEN = "the-operators-own-token"


@asynccontextmanager
async def open_people(cuecard, expected_errors=None):
    async with open_page(f"{cuecard.url}/console/#people", expected_errors=expected_errors) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


async def get_json(cuecard, path):
    return (await cuecard.http.get(f"/v1/{path}")).json()


async def fill_new_person(page, user, name, image_path=None):
    await page.get_by_text("Add a person").click()
    await page.get_by_label("Id", exact=True).fill(user)
    await page.get_by_label("Name", exact=True).fill(name)
    if image_path:
        await page.get_by_label("Pictures").set_input_files(image_path)
        await page.get_by_label("agree to be recognised").check()


async def test_a_person_who_is_forgotten_while_vision_is_down_shows_as_pending(
    start_cuecard, face_model, people
):
    cuecard = await start_cuecard(face_model=face_model)
    await enroll_face(cuecard, "ana", people["ana"].enrollment_image)
    async with open_people(cuecard, "503|404") as page:
        with disconnect_subjects(cuecard, "cuecard.vision."):
            await page.get_by_role("button", name="Forget").click()
            await expect(page.locator(".choice")).to_have_text("anaErasure pending")
            await expect(page.get_by_text("finishes by itself once vision")).to_be_visible()
        await expect(page.locator(".choice")).to_have_count(0)
    assert await cuecard.runtime.store.list_keys("face:") == []


async def test_a_stale_profile_is_merged_and_not_saved_over_another_edit(cuecard):
    await cuecard.http.put("/v1/users/ana", json={"name": "Ana", "never_say": ["moth", "spider"]})
    async with open_people(cuecard, "412") as page:
        await expect(page.get_by_label("Called")).to_have_value("Ana")
        await page.get_by_label("Biography").fill("Loves owls.")
        await page.get_by_label("Never say").fill("spider\nwasp")
        concurrent_edit = {
            "name": "Anna",
            "biography": "Eight.",
            "never_say": ["moth", "spider", "snake"],
        }
        await cuecard.http.put("/v1/users/ana", json=concurrent_edit)
        await page.get_by_role("button", name="Save profile").click()
        await expect(page.get_by_text("someone else changed this profile")).to_be_visible()
        assert (await get_json(cuecard, "users/ana"))["profile"]["biography"] == "Eight."
        await expect(page.get_by_text("They changed it to: Eight.")).to_be_visible()
        await assert_accessible(page)
        await page.get_by_role("button", name="Save profile").click()
        await expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    profile = (await get_json(cuecard, "users/ana"))["profile"]
    assert profile["name"] == "Anna"
    assert profile["biography"] == "Loves owls."
    assert profile["never_say"] == ["spider", "snake", "wasp"]


async def test_a_stale_profile_does_not_recreate_a_forgotten_person(cuecard):
    await cuecard.http.put("/v1/users/ana", json={"name": "Ana"})
    async with open_people(cuecard, "412|404") as page:
        await expect(page.get_by_label("Called")).to_have_value("Ana")
        await page.get_by_label("Biography").fill("Loves owls.")
        await cuecard.http.delete("/v1/users/ana")
        await page.get_by_role("button", name="Save profile").click()
        await expect(page.get_by_text("was removed since")).to_be_visible()
        await expect(page.get_by_label("Biography")).to_have_value("Loves owls.")
    assert await get_json(cuecard, "users") == []


async def test_an_unsaved_edit_is_discarded_only_with_consent(cuecard):
    for user in ("ana", "bo"):
        await cuecard.http.put(f"/v1/users/{user}", json={"name": user.title()})
    async with open_page(f"{cuecard.url}/console/#people") as page:
        messages = []
        page.on("dialog", lambda dialog: messages.append(dialog.message) or dialog.dismiss())
        await expect(page.get_by_label("Called")).to_have_value("Ana")
        await page.get_by_label("Biography").fill("Loves owls.")
        await page.locator(".choice", has_text="bo").click()
        assert messages == ["Discard the unsaved changes to ana?"]
        await expect(page.get_by_label("Biography")).to_have_value("Loves owls.")


async def test_a_face_is_enrolled_once_shown_and_removed(start_cuecard, face_model, people):
    cuecard = await start_cuecard(face_model=face_model)
    async with open_people(cuecard) as page:
        await fill_new_person(page, "ana", "Ana", people["ana"].enrollment_image)
        await page.get_by_role("button", name="Add", exact=True).dblclick()
        await expect(page.get_by_text(re.compile("Enrolled .* from 1 picture"))).to_be_visible()
        await page.get_by_role("button", name="Remove face").click()
        await expect(page.get_by_text("Not enrolled.")).to_be_visible()
    assert await identify_face(cuecard, people["ana"].camera_image) is None
    assert await get_json(cuecard, "users") == ["ana"]


async def test_a_rejected_name_stores_no_person_or_face(start_cuecard, face_model, people):
    cuecard = await start_cuecard(face_model=face_model)
    async with open_people(cuecard, "422") as page:
        await fill_new_person(page, "ana", "x" * 201, people["ana"].enrollment_image)
        await page.get_by_role("button", name="Add", exact=True).click()
        await expect(page.get_by_role("alert").filter(has_text="200")).to_be_visible()
        assert await get_json(cuecard, "users") == []
        await expect(page.get_by_label("Name", exact=True)).to_have_accessible_description(
            re.compile("200")
        )
    assert await identify_face(cuecard, people["ana"].camera_image) is None


async def test_people_are_found_by_name_and_listed_in_pages(cuecard):
    for index in range(208):
        name = "Željka Horvat" if index == 207 else None
        await cuecard.http.put(f"/v1/users/p{index:03}", json={"name": name})
    async with open_people(cuecard) as page:
        for first_id in ("p050", "p100", "p150", "p200"):
            await page.get_by_role("button", name="Next").click()
            await expect(page.locator(".choice b").first).to_have_text(first_id)
        await expect(page.locator(".choice")).to_have_count(8)
        await expect(page.get_by_role("button", name="Next")).to_be_disabled()
        await page.get_by_label("Find a person").fill("horvat željka")
        await expect(page.locator(".choice b")).to_have_text(["p207"])


@pytest.mark.parametrize(
    ("section", "label", "text"), [("people", "Id", "a/b"), ("kiosks", "Name", "Front door")]
)
async def test_an_invalid_id_is_explained_beside_its_field(cuecard, section, label, text):
    async with open_page(f"{cuecard.url}/console/#{section}") as page:
        if section == "people":
            await page.get_by_text("Add a person").click()
        control = page.get_by_label(label, exact=True)
        await control.fill(text)
        await control.press("Enter")
        await expect(control).to_have_accessible_description(re.compile("only letters, digits"))
        await assert_accessible(page)


async def test_signing_out_removes_the_token_and_what_was_shown(start_cuecard):
    cuecard = await start_cuecard(token=TOKEN)
    await cuecard.http.put("/v1/users/ana", json={"name": "Anabel"})
    async with open_people(cuecard, "401") as page:
        await page.get_by_label("Token").fill(TOKEN)
        await page.keyboard.press("Enter")
        await expect(page.get_by_label("Called")).to_have_value("Anabel")
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Token")).to_be_visible()
        assert "Anabel" not in await page.content()
        assert await page.evaluate("sessionStorage.length") == 0
