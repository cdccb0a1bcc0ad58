"""A reply never waits for a long uncached history, on the real llama.cpp server."""

import asyncio

import pytest

from cuecard.concurrency.tasks import open_task_spawner
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.server_process import start_llama_server
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llm.token_reader import TokenReader
from tests.support.llama import build_conversation, connect_llm, count_uncached_tokens

OLD_PROMPT = build_conversation("Owls", range(5))
NEW_PROMPT = [ChatMessage(role="system", content="You are a pirate."), *OLD_PROMPT[1:]]


@pytest.fixture(scope="module")
def server(small_models):
    return start_llama_server(Settings(**small_models), "key")


@pytest.fixture
async def llm(server, small_models):
    settings = small_models | {"reply_tokens": 2}
    async with connect_llm(server.url, settings, seconds_per_token=0.02) as llm:
        yield llm


async def read_reply(tokens):
    return "".join([token async for token in tokens])


async def test_a_cached_history_is_sent_whole(llm):
    await llm.prefill_cache(OLD_PROMPT[:-1], slot := SlotHandle())
    await read_reply(llm.stream_reply(OLD_PROMPT, slot))
    assert slot.cached_messages == OLD_PROMPT


async def test_a_new_system_prompt_omits_old_history_until_it_is_restored(llm, small_models):
    await llm.prefill_cache(OLD_PROMPT[:-1], slot := SlotHandle())
    initial_count = count_uncached_tokens(small_models)
    await read_reply(llm.stream_reply(NEW_PROMPT, slot))
    assert slot.cached_messages == [NEW_PROMPT[0], *NEW_PROMPT[-3:]]
    assert count_uncached_tokens(small_models) - initial_count < 70
    await llm.prefill_cache(NEW_PROMPT[:-1], slot)
    await read_reply(llm.stream_reply(NEW_PROMPT, slot))
    assert slot.cached_messages == NEW_PROMPT


async def test_a_recap_gets_its_exchanges_and_no_older_ones(llm):
    prompt, slot = build_conversation("Rivers", range(8)), SlotHandle()
    await read_reply(llm.stream_reply(prompt, slot, recap_exchange_count=4))
    assert slot.cached_messages == [prompt[0], *prompt[-9:]]


async def test_an_evicted_cache_restarts_the_request_without_old_history(llm):
    prompt = build_conversation("Glaciers", range(10))
    slot = SlotHandle(cached_messages=prompt[:-1])
    assert await read_reply(llm.stream_reply(prompt, slot))
    assert slot.cached_messages == [prompt[0], *prompt[-3:]]


async def test_omitted_history_is_restored_after_the_reply(llm):
    prompt = build_conversation("Comets", range(5))
    async with open_task_spawner() as spawn:
        tasks = []
        reader = TokenReader(llm, lambda job: tasks.append(spawn(job)) or tasks[-1])
        reply = await read_reply(reader.stream_tokens(prompt))
        await asyncio.wait(tasks)
    assert reader._slot.cached_messages == [*prompt, ChatMessage(role="assistant", content=reply)]


async def test_a_newer_request_stops_a_long_prefill_after_one_step(llm):
    prompt, slot = build_conversation("Deserts", range(10)), SlotHandle()
    prefill = asyncio.create_task(llm.prefill_cache(prompt, slot))
    await asyncio.sleep(0)
    slot.request_count += 1
    await prefill
    assert 0 < len(slot.cached_messages) < 4
