"""However a visit ends, nothing of it stays in the page."""

import asyncio
import re
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from cuecard.bus.rpc import publish_message, send_request
from cuecard.messages.vision import PresenceEvent, ReportPresence, VisionNotice
from tests.support.browser import NETWORK_ERRORS, click_button, open_page, submit_message
from tests.support.client import wait_until_equal
from tests.support.proxy import open_proxy
from tests.support.robots import stub_planner, write_home_world
from tests.support.visits import (
    QUIZ,
    add_user,
    begin_visit,
    change_scenario,
    end_session,
    get_session,
    get_session_id,
    write_quiz,
)

# Higher than that of any `vision` replica, whose messages would otherwise fence the test's.
MAX_EPOCH = 2**62

# Finds fields by their kind, so that one added later is covered. The token is not a visitor's.
FILL_EVERY_FIELD = """() => {
  for (const field of document.querySelectorAll("input:not(#token), textarea, [contenteditable]")) {
    if (["checkbox", "radio"].includes(field.type)) field.checked = true;
    else field["value" in field ? "value" : "textContent"] = `private ${field.id || field.name}`;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}"""
# Hidden elements count too.
LIST_CONTENT = """async () => {
  const content = [...new URLSearchParams(location.search)].map(String);
  content.push(location.hash, document.cookie, document.title, JSON.stringify(history.state));
  content.push(...[localStorage, sessionStorage].flatMap(Object.entries).map(String));
  content.push(...(await indexedDB.databases()).map(({ name }) => name), ...(await caches.keys()));
  for (const element of document.body.querySelectorAll("*")) {
    const texts = [...element.childNodes].filter((node) => node instanceof Text);
    content.push(texts.map((node) => node.data).join("").trim(), element.value);
    content.push(...["d", "title", "alt", "aria-label"].map((name) => element.getAttribute(name)));
    if (element.checked) content.push(`checked ${element.name}`);
    if (element.matches("svg .avoided")) content.push(`avoided ${element.textContent}`);
    if (element.matches("form:not([hidden])")) content.push(`open form ${element.id}`);
  }
  return content.filter((text) => text && typeof text === "string");
}"""


@pytest.fixture
async def cuecard(start_cuecard, tmp_path, monkeypatch):
    stub_planner(monkeypatch)
    scenarios_directory = write_quiz(tmp_path, after_ending="restart")
    return await start_cuecard(
        worlds_dir=write_home_world(tmp_path, speed=5), scenarios_dir=scenarios_directory
    )


async def list_content(page):
    return set(await page.evaluate(LIST_CONTENT))


async def report_face(cuecard, event, user=None):
    presence_event = PresenceEvent(event=event, user=user)
    await send_request(
        cuecard.runtime.bus,
        ReportPresence(session=await get_session_id(cuecard), sighting=presence_event),
    )


async def start_quiz(page):
    await click_button(page, "Camera")
    await expect(page.locator("#captions")).to_contain_text("2 plus 3")
    await expect(page.locator("#robot svg .keep-out")).to_be_attached()
    await expect(page.locator("#preview")).to_be_visible()
    await expect(page.locator("#state")).to_have_text("Microphone off")


async def fill_panels(cuecard, page):
    await change_scenario(cuecard, "robot-helper")
    await submit_message(page, "Clean the kitchen but stay off the rug.")
    await expect(page.locator("#robot svg .avoided")).to_have_text("rug")
    await expect(page.locator("#robot svg .track")).to_have_attribute("d", re.compile("L"))
    await change_scenario(cuecard, "quiz", variables={"topic": "private"}, restart=True)
    await expect(page.locator("#captions p").last).to_contain_text("2 plus 3")
    await expect(page.locator("#state")).to_have_text("Microphone off")
    await submit_message(page, "5")
    await expect(page.locator("#captions p").last).to_contain_text("private sums. What is 4")
    await expect(page.locator("#progress")).to_contain_text("1 right")
    await click_button(page, "Enrol a face")


async def fill_fields(cuecard, page):
    await page.evaluate(FILL_EVERY_FIELD)
    await page.locator("#code-form").evaluate("form => form.requestSubmit()")
    await expect(page.locator("#problem")).to_contain_text("code is not right")
    await page.evaluate(FILL_EVERY_FIELD)
    session_id = await get_session_id(cuecard)
    notice = VisionNotice(session=session_id, epoch=MAX_EPOCH, message="A private notice.")
    await publish_message(cuecard.runtime.bus, notice)
    await expect(page.locator("#notice")).to_have_text("A private notice.")


async def sign_out(context):
    await click_button(context.page, "Sign out")


async def sign_out_offline(context):
    context.proxy.disconnect()
    await expect(context.page.locator("#state")).to_have_text("Reconnecting")
    await click_button(context.page, "Sign out")


async def start_again(context):
    await click_button(context.page, "Start again")


async def time_out(context):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(context.cuecard.runtime.settings), "visit_idle_seconds", 1e-6)
        await get_session(context.cuecard)


async def change_face(context):
    await report_face(context.cuecard, "changed")


async def leave_camera(context):
    await report_face(context.cuecard, "arrived", "ana")
    await report_face(context.cuecard, "left")


async def post_visit(context):
    await begin_visit(context.cuecard, None)


async def post_visit_offline(context):
    context.proxy.disconnect()
    await begin_visit(context.cuecard, None)
    context.proxy.reconnect()


async def finish_scenario(context):
    synthesis_allowed, synthesize = asyncio.Event(), context.cuecard.tts.synthesize

    async def synthesize_when_allowed(*arguments, **options):
        await synthesis_allowed.wait()
        return await synthesize(*arguments, **options)

    context.cuecard.tts.synthesize = synthesize_when_allowed
    await submit_message(context.page, "goodbye")
    await expect(context.page.locator("#captions .user").last).to_have_text("goodbye")
    await context.page.evaluate(FILL_EVERY_FIELD)
    synthesis_allowed.set()


async def forget_user(context):
    (await context.cuecard.http.delete("/v1/users/ana")).raise_for_status()


async def delete_session(context):
    await end_session(context.cuecard)


async def delete_session_offline(context):
    context.proxy.disconnect()
    await end_session(context.cuecard)
    context.proxy.reconnect()


async def exceed_resume_timeout(context):
    context.proxy.disconnect()
    await expect(context.page.locator("#state")).to_have_text("Reconnecting")
    await context.page.clock.fast_forward(66_000)


@pytest.mark.parametrize(
    ("end_visit", "signed_in_by"),
    [
        (sign_out, "url"),
        (sign_out_offline, "url"),
        (start_again, None),
        (time_out, "operator"),
        (change_face, "url"),
        (leave_camera, "operator"),
        (post_visit, "url"),
        (post_visit_offline, "url"),
        (finish_scenario, "operator"),
        (forget_user, "url"),
        (forget_user, "operator"),
        (delete_session, "url"),
        (delete_session_offline, "url"),
        (exceed_resume_timeout, "url"),
    ],
)
async def test_nothing_of_a_visit_stays_after_it_ends(cuecard, end_visit, signed_in_by):
    await add_user(cuecard, "ana", "Ana")
    async with (
        open_proxy(cuecard.url) as proxy,
        open_page(
            f"{proxy.url}/?scenario=quiz&robot=home", expected_errors=NETWORK_ERRORS, clock=True
        ) as page,
    ):
        await start_quiz(page)
        public_content = await list_content(page)
        if signed_in_by == "url":
            await page.goto(f"{page.url}&user=ana")
            await start_quiz(page)
        elif signed_in_by == "operator":
            await begin_visit(cuecard, "ana")
            await expect(page.locator("#visitor")).to_have_text("With Ana")
        await fill_panels(cuecard, page)
        await fill_fields(cuecard, page)
        private_content = await list_content(page) - public_content
        assert {"private text", "checked consent", "clean kitchen", "1 right"} <= private_content

        async def list_leaked_content():
            return await list_content(page) & private_content

        await end_visit(SimpleNamespace(cuecard=cuecard, page=page, proxy=proxy))
        await wait_until_equal(list_leaked_content, set())

        # The server must not restore any private content for the next visitor.
        proxy.reconnect()
        await expect(page.locator("#state")).not_to_have_text("Reconnecting")
        await submit_message(page, "Hello")
        await expect(page.locator("#captions p").last).to_contain_text("2 plus 3")
        await expect(page.locator("#robot svg .keep-out")).to_be_attached()
        await wait_until_equal(list_leaked_content, set())
        assert (await get_session(cuecard))["user"] is None


async def test_a_sign_out_removes_a_personal_scenario_from_the_picker_and_hides_its_robot_panel(
    cuecard,
):
    await add_user(cuecard, "ana", "Ana")
    async with open_page(f"{cuecard.url}/?user=ana&robot=home") as page:
        await submit_message(page, "Hi")
        await expect(page.locator("#visitor")).to_have_text("With Ana")
        scenario = {"name": "anas-own", "instructions": QUIZ["instructions"], "robot": True}
        await cuecard.http.post("/v1/scenario-changes", json={"user": "ana", "scenario": scenario})
        await expect(page.locator("#robot")).to_be_visible()
        await click_button(page, "Sign out")
        await expect(page.locator("#scenario")).not_to_contain_text("anas-own")
        await expect(page.locator("#robot")).to_be_hidden()


async def test_an_unsent_code_is_discarded_even_if_no_visit_began(cuecard):
    async with open_page(cuecard.url, clock=True) as page:
        await click_button(page, "Use a code")
        await page.get_by_label("Your code").fill("ABCDE-FGHJK")
        await page.clock.fast_forward(61_000)
        await expect(page.locator("#code")).to_have_value("")


async def test_an_enrollment_stops_capturing_photos_when_its_visit_ends(cuecard):
    defer_photos = """
      window.pictureCallbacks = [];
      HTMLCanvasElement.prototype.toBlob = (callback) => pictureCallbacks.push(callback);
    """
    async with open_page(cuecard.url, script=defer_photos, clock=True) as page:
        await click_button(page, "Camera")
        await click_button(page, "Enrol a face")
        await page.get_by_label("Id", exact=True).fill("cy")
        await page.get_by_role("checkbox").check()
        await click_button(page, "Take pictures")
        await page.wait_for_function("() => pictureCallbacks.length === 1")
        await begin_visit(cuecard, "bo")
        await expect(page.locator("#visitor")).to_have_text("With bo")
        await page.evaluate("pictureCallbacks[0](new Blob())")
        await page.clock.run_for(500)
        assert await page.evaluate("pictureCallbacks.length") == 1
