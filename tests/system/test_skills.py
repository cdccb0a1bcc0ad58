"""The default agent tells the time and calculates with real tools, and without the LLM."""

import time
from datetime import UTC, datetime

import pytest

from cuecard.clock import SYSTEM_CLOCK
from tests.support.client import connect

EXPECTED_REPLIES = {
    "What time is it?": "It's 12:30 AM.",
    "What's the date?": "It's Wednesday, 1 January 2031.",
    "What day was it yesterday?": "Yesterday was Tuesday, 31 December 2030.",
    "What's the date tomorrow?": "Tomorrow is Thursday, 2 January 2031.",
    "What time is it in Tokyo?": "It's 8:30 AM in Tokyo, Japan.",
    "What year is it in New York?": "It's 2030 in New York, United States.",
    "whats 17 times 23": "17 times 23 is 391.",
    "50 x 39": "50 times 39 is 1,950.",
    "fifteen percent of 80": "15 percent of 80 is 12.",
    "square root of 2": "The square root of 2 is about 1.41421.",
    "What is 10/3?": "10 divided by 3 is 10/3, or about 3.33333.",
    "(2 + 3) * 4": "That is 20.",
    "12/0": "That has no answer, because you can't divide by zero.",
    "9^9^9": "That's too big for me to work out.",
}


@pytest.fixture(autouse=True)
def fixed_clock(monkeypatch):
    timestamp = datetime(2030, 12, 31, 23, 30, tzinfo=UTC).timestamp()
    monkeypatch.setattr(SYSTEM_CLOCK, "now", lambda: timestamp)


@pytest.fixture
def set_machine_time_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_time_zone(name):
            patch.setenv("TZ", name)
            time.tzset()

        yield set_time_zone
    time.tzset()


async def request_tool_reply(client, text):
    assert await client.request_reply(text) == "One moment."
    return await client.wait_for_reply()


async def test_replies_are_authored_from_tool_results(start_cuecard):
    cuecard = await start_cuecard(time_zone="Europe/Zagreb")
    async with connect(cuecard.url, output="text") as client:
        replies = {text: await request_tool_reply(client, text) for text in EXPECTED_REPLIES}
        reminder_reply = await client.request_reply("Remind me to leave at five")
    assert replies == EXPECTED_REPLIES
    assert reminder_reply == "Sorry, I can't set reminders, alarms or timers."


async def test_the_default_time_zone_is_the_machines(cuecard, set_machine_time_zone):
    async with connect(cuecard.url, output="text") as client:
        for time_zone, expected in (("EST5", "It's 6:30 PM."), ("UTC0", "It's 11:30 PM UTC.")):
            set_machine_time_zone(time_zone)
            assert await request_tool_reply(client, "What time is it?") == expected
