"""Results and scenario changes keep their order with two sessions and an unreliable clock."""

import asyncio

import pytest

from cuecard_prompt.scenarios import change_consumer
from tests.support.client import connect, wait_until, wait_until_equal

QUIZ = """
name: quiz
instructions: Be plain.
silence_seconds: 0
ending: Done.
stages:
  - {name: sums, ask: "What is {{ n }}?", expect: number, answer: "{{ n }}",
     exercises: [{n: 1}, {n: 2}, {n: 3}]}
"""


@pytest.fixture(params=["embedded", "deployed"])
async def cuecard(request, start_cuecard):
    urls = ("nats_url", "redis_url") if request.param == "deployed" else ()
    cuecard = await start_cuecard(**{name: request.getfixturevalue(name) for name in urls})
    (await cuecard.http.put("/v1/scenarios/quiz", content=QUIZ)).raise_for_status()
    return cuecard


async def open_quiz(cuecard, enter_context):
    client = await enter_context(connect(cuecard.url, "quiz", user="ana", output="text"))
    await client.wait_for_reply()
    await wait_until(lambda: get_results(cuecard))  # A reply can overtake its commit.
    return client


async def get_results(cuecard):
    results = (await cuecard.http.get("/v1/results")).json()
    return sorted((result["status"], result["right"], result["attempts"]) for result in results)


async def change_scenario(cuecard, **change):
    response = await cuecard.http.post("/v1/scenario-changes", json=change)
    return response.json()["sessions"]


async def test_an_idle_session_does_not_replace_a_finished_result(cuecard, enter_context):
    idle, active = await open_quiz(cuecard, enter_context), await open_quiz(cuecard, enter_context)
    for answer in "123":
        await active.request_reply(answer)
    await wait_until_equal(lambda: get_results(cuecard), [("completed", 3, 3)])
    await idle.request_reply("Say that again")
    await cuecard.http.post(f"/v1/sessions/{idle.session}/visits", json={})
    assert await get_results(cuecard) == [("completed", 3, 3)]
    assert (await cuecard.http.get("/v1/users/ana")).json()["unfinished"] == {}


async def test_a_session_that_only_greeted_does_not_take_over_the_run(cuecard, enter_context):
    active = await open_quiz(cuecard, enter_context)
    await active.request_reply("1")
    await open_quiz(cuecard, enter_context)
    await active.request_reply("2")
    await active.request_reply("3")
    await wait_until_equal(lambda: get_results(cuecard), [("completed", 3, 3)])


async def test_a_run_that_is_finished_in_both_sessions_has_two_results(cuecard, enter_context):
    first, second = await open_quiz(cuecard, enter_context), await open_quiz(cuecard, enter_context)
    for answer in "123":
        await second.request_reply(answer)
    for answer in "9123":
        await first.request_reply(answer)
    await wait_until_equal(lambda: get_results(cuecard), [("completed", 3, 3), ("completed", 3, 4)])


async def test_results_and_changes_apply_after_the_clock_steps_back(
    cuecard, enter_context, step_clock
):
    step_clock(3600)
    client = await open_quiz(cuecard, enter_context)
    await client.request_reply("1")
    await change_scenario(cuecard, session=client.session, variables={"level": 1})
    step_clock(-3600)
    await client.request_reply("2")
    await client.request_reply("3")
    await wait_until_equal(lambda: get_results(cuecard), [("completed", 3, 3)])
    assert await change_scenario(cuecard, session="*", scenario="math-tutor") == [client.session]
    assert "some sums" in await client.wait_for_reply()


async def test_an_edit_reaches_a_session_after_the_clock_steps_back(
    cuecard, enter_context, step_clock
):
    client = await open_quiz(cuecard, enter_context)
    step_clock(-3600)
    await cuecard.http.put("/v1/scenarios/quiz", content=QUIZ.replace("What is", "Please say"))
    await cuecard.http.get("/v1/scenarios")
    assert "Please say" in await client.request_reply("1")


async def test_a_waiting_change_skips_a_later_session_whatever_its_clock(
    cuecard, enter_context, step_clock, monkeypatch
):
    is_waiting, prepare_allowed, resolve_change = (
        asyncio.Event(),
        asyncio.Event(),
        change_consumer.ScenarioChangeConsumer._resolve_change,
    )

    async def resolve_when_allowed(*arguments):
        is_waiting.set()
        await prepare_allowed.wait()
        return await resolve_change(*arguments)

    monkeypatch.setattr(
        change_consumer.ScenarioChangeConsumer, "_resolve_change", resolve_when_allowed
    )
    earlier = await open_quiz(cuecard, enter_context)
    change = asyncio.create_task(change_scenario(cuecard, session="*", scenario="math-tutor"))
    await is_waiting.wait()
    step_clock(-3600)
    await open_quiz(cuecard, enter_context)
    prepare_allowed.set()
    assert await change == [earlier.session]


async def test_a_visit_still_times_out_after_the_clock_steps_back(
    cuecard, enter_context, step_clock
):
    step_clock(3600)
    client = await open_quiz(cuecard, enter_context)

    async def get_visit_id():
        return (await cuecard.http.get(f"/v1/sessions/{client.session}")).json()["visit"]

    step_clock(-3600)
    visit_id = await get_visit_id()
    step_clock(cuecard.runtime.settings.visit_idle_seconds + 1)
    await client.request_reply("Hello")
    assert await get_visit_id() != visit_id
