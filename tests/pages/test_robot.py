"""The live map, and its stop button."""

import re

from playwright.async_api import expect

from tests.support.browser import assert_accessible, open_page, submit_message
from tests.support.robots import RobotRestClient, stub_planner, write_home_world

DISCONNECT_ON_FIRST_STOP = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (text) {
  if (!text.includes("cuecard.robot.stop")) return send.call(this, text);
  WebSocket.prototype.send = send;
  this.close(4000);
};
"""


async def test_cleaning_is_drawn_and_a_stop_survives_a_broken_connection(
    start_cuecard, tmp_path, monkeypatch
):
    stub_planner(monkeypatch)
    cuecard = await start_cuecard(worlds_dir=write_home_world(tmp_path, speed=5))
    robot, url = RobotRestClient(cuecard.http), f"{cuecard.url}/?scenario=robot-helper&robot=home"
    async with open_page(url, script=DISCONNECT_ON_FIRST_STOP) as page:
        panel = page.get_by_role("region", name="The robot")
        stop_button, notice = panel.get_by_role("button", name="Stop"), panel.get_by_role("alert")
        await expect(panel).to_be_hidden()
        await submit_message(page, "Clean the kitchen but stay off the rug.")
        await expect(panel.locator("[aria-current=step]")).to_have_text("clean kitchen")
        await expect(panel.locator("svg .avoided")).to_have_text("rug")
        await expect(panel.locator("svg .keep-out")).to_have_text("stairs")
        await expect(panel.locator("svg .route")).to_have_attribute("d", re.compile("L"))
        # Ten statuses take longer than the heartbeat timeout, so the page is sending heartbeats.
        await expect(panel.locator("svg .swept")).to_have_attribute("d", re.compile("(L.*?){10}"))
        assert await robot.get_task_state() == "running"

        await stop_button.click()
        await expect(notice).to_contain_text("The robot is stopped")
        assert (await robot.get())["stopped"]
        await assert_accessible(page)
        await page.set_viewport_size({"width": 360, "height": 640})
        await page.emulate_media(color_scheme="dark")
        for button in (stop_button, page.get_by_role("button", name="Send")):
            await expect(button).to_be_in_viewport(ratio=1)
        await assert_accessible(page)

        await panel.get_by_role("button", name="Reset").click()
        await expect(notice).to_be_hidden()
        assert await robot.is_stationary()
        assert not (await robot.get())["stopped"]
