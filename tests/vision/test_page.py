"""Tests the page in Chromium, with a fake camera."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import open_page
from tests.support.faces import enroll_face, identify_face, render_cached_frame

# A camera that shows each person until the test switches, so that it does not depend on timing.
FAKE_CAMERA_SCRIPT = """{
  const canvas = document.createElement("canvas"), frames = [];
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (constraints) =>
    constraints.video ? canvas.captureStream() : open(constraints);
  window.show = async (jpegs) => {
    const blobs = jpegs.map((jpeg) => new Blob([Uint8Array.from(jpeg, (c) => c.charCodeAt())]));
    const next = await Promise.all(blobs.map((blob) => createImageBitmap(blob)));
    Object.assign(canvas, {width: next[0].width, height: next[0].height});
    frames.splice(0, frames.length, ...next);
    draw();
  };
  let frame = 0;
  const draw = () =>
    frames.length && canvas.getContext("2d").drawImage(frames[frame++ % frames.length], 0, 0);
  setInterval(draw, 100);
}"""


@pytest.fixture
async def cuecard(start_cuecard, face_model, scenarios):
    for name in ("owls", "boats"):
        (scenarios / f"{name}.yaml").write_text(f"name: {name}\ninstructions: Talk of {name}.")
    return await start_cuecard(face_model=face_model, scenarios_dir=scenarios)


def render_frames(person):
    return [render_cached_frame(((person.camera_image, 100, 440),), index) for index in range(4)]


def write_video(file, person):
    file.write_bytes(b"".join(render_frames(person)))
    return file


async def show_person(page, person):
    await page.evaluate("s => show(s)", [jpeg.decode("latin-1") for jpeg in render_frames(person)])


async def test_each_user_gets_their_own_scenario_and_no_previous_users_data(cuecard, people):
    for user, scenario in (("ana", "owls"), ("bo", "boats")):
        profile = {"name": user.title(), "biography": f"Secret of {user}.", "scenario": scenario}
        await cuecard.http.put(f"/v1/users/{user}", json=profile)
        await enroll_face(cuecard, user, people[user].enrollment_image)
    cuecard.llm.response, prompts = "Fine.", []
    async with open_page(cuecard.url, script=FAKE_CAMERA_SCRIPT) as page:

        async def send_and_expect(text, expected_reply):
            await page.get_by_label("Message").fill(text)
            await page.keyboard.press("Enter")
            await expect(page.locator("#captions p").last).to_have_text(expected_reply)

        await show_person(page, people["ana"])
        await page.get_by_role("button", name="Camera").click()
        for name, scenario in (("Ana", "owls"), ("Bo", "boats"), ("", "free-conversation")):
            await show_person(page, people[name.lower() or "cy"])
            await expect(page.get_by_label("Scenario")).to_have_value(scenario)
            await expect(page.locator("#visitor")).to_have_text(name and f"With {name}")
            greeting = [f"Hello, {name}! Is that you?"] if name else []
            await expect(page.locator("#captions p")).to_have_text(greeting)
            if name:
                await send_and_expect("Yes", "Good to see you.")
            await send_and_expect(f"My word is {name.lower()}word", "Fine.")
            prompts.append(" ".join(message.content for message in await cuecard.llm.prompts.get()))
    marker_pattern = r"(?i)\b(?:ana|bo)(?:word)?\b|owls|boats"
    assert [
        {marker.lower() for marker in re.findall(marker_pattern, prompt)} for prompt in prompts
    ] == [{"ana", "anaword", "owls"}, {"bo", "boword", "boats"}, set()]


async def test_the_page_requires_consent_to_enroll_and_accepts_a_sign_in_code(
    cuecard, people, tmp_path
):
    async with open_page(
        cuecard.url, camera=write_video(tmp_path / "f.mjpeg", people["cy"])
    ) as page:
        await page.get_by_role("button", name="Camera").click()
        await page.get_by_role("button", name="Enrol a face").click()
        await page.get_by_label("Id", exact=True).fill("cy")
        await page.get_by_label("Name").fill("<b>Cy</b>")
        assert not await page.locator("#enrolment").evaluate("form => form.checkValidity()")
        await page.get_by_role("checkbox").check()
        await page.get_by_role("button", name="Take pictures").click()
        await expect(page.locator("#captions p").last).to_contain_text("Is that you?")
        assert await identify_face(cuecard, people["cy"].enrollment_image) == "cy"

        await page.get_by_role("button", name="Camera").click()
        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_role("button", name="Use a code").click()
        code = (await cuecard.http.post("/v1/users/cy/code")).json()["code"]
        await page.get_by_label("Your code").fill(code)
        await page.keyboard.press("Enter")
        await expect(page.locator("#visitor")).to_have_text("With <b>Cy</b>")
