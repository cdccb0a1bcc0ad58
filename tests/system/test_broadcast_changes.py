"""A scenario change for more sessions than `MAX_CONCURRENT_SESSIONS`."""

import asyncio
from contextlib import AsyncExitStack

from cuecard_prompt.scenarios import change_consumer
from tests.support.client import connect, wait_until_equal

PIRATE = {"name": "pirate", "instructions": "Be a pirate.", "greeting": "Ahoy."}


async def test_the_change_applies_before_any_conversation_has_been_written(cuecard, monkeypatch):
    write_allowed, apply_to_sessions = (
        asyncio.Event(),
        change_consumer.ScenarioChangeConsumer._apply_to_sessions,
    )

    async def apply_when_allowed(*arguments, **options):
        await write_allowed.wait()
        return await apply_to_sessions(*arguments, **options)

    monkeypatch.setattr(change_consumer, "MAX_CONCURRENT_SESSIONS", 2)
    monkeypatch.setattr(
        change_consumer.ScenarioChangeConsumer, "_apply_to_sessions", apply_when_allowed
    )
    async with AsyncExitStack() as stack:

        def open_client():
            return stack.enter_async_context(connect(cuecard.url, output="text"))

        first_client, *others = [await open_client() for _ in range(3)]
        change = {"session": "*", "scenario": PIRATE}
        response = (await cuecard.http.post("/v1/scenario-changes", json=change)).json()
        assert len(response["sessions"]) == 3
        assert await first_client.request_reply("Hi") == "Ahoy. pirate Hi"
        assert await (await open_client()).request_reply("Hi") == "know Hi"
        write_allowed.set()
        assert [await client.wait_for_reply() for client in others] == ["Ahoy.", "Ahoy."]
        await wait_until_equal(lambda: cuecard.runtime.store.list_keys("bulletin"), [])
        assert await first_client.request_reply("Again") == "pirate Again"
