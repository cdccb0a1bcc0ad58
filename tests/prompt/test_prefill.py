"""What `prompt` tells the gateway about prefilling the LLM's cache."""

import asyncio

from cuecard_gateway.backends.cascade import CascadeBackend
from tests.support.client import connect
from tests.support.dialogue import Dialogue
from tests.support.models import ScriptedLLM

RECAP_SCENARIO = """
stages:
  - name: telling
    ask: And then?
    count: 2
    lines: {answered: {improvise: Continue the story., otherwise: Good.}}
ending: {improvise: Retell the story., otherwise: Goodbye.}
"""


def test_only_a_reply_that_leaves_its_stage_needs_the_whole_run():
    dialogue = Dialogue(RECAP_SCENARIO)
    cues = [dialogue.say(text, model="It ran.").cue for text in ("A fox woke up", "It went home")]
    assert [(bool(cue.messages), cue.recap_exchange_count) for cue in cues] == [
        (True, 0),
        (True, 2),
    ]


async def test_a_played_reply_is_prefilled_with_its_history(start_cuecard, monkeypatch):
    cuecard, prefixes = await start_cuecard(), asyncio.Queue()
    cuecard.llm.has_slots, cuecard.llm.response = True, "Hello there."
    monkeypatch.setattr(
        CascadeBackend, "prefill_cache", lambda _, prefix, **__: prefixes.put(prefix)
    )
    async with connect(cuecard.url, output="text") as client, asyncio.timeout(30):
        await client.request_reply("Hi")
        while (prefix := await prefixes.get())[-1].role != "assistant":
            pass
    assert [message.content for message in prefix[1:]] == ["Hi", "Hello there."]


async def test_each_slot_gets_the_default_prompt_before_any_session(start_cuecard, monkeypatch):
    prefixes = asyncio.Queue()
    monkeypatch.setattr(ScriptedLLM, "has_slots", True)
    monkeypatch.setattr(
        ScriptedLLM,
        "prefill_cache",
        lambda _, prefix, *__, **___: prefixes.put(prefix),
        raising=False,
    )
    cuecard = await start_cuecard(llm_slots=3)
    async with asyncio.timeout(30):
        startup_prefixes = [await prefixes.get() for _ in range(3)]
    async with connect(cuecard.url, output="text") as client:
        await client.request_reply("Hi")
    assert startup_prefixes == 3 * [cuecard.llm.prompts.get_nowait()[:1]]
