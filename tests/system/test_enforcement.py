"""Guards, tools and live control, through every service on real NATS and Redis."""

import asyncio
import json
import re
import sys

import nats
import pytest

from cuecard.errors import ModelError
from testkit.fakes.models import TONE_PCM
from tests.support.client import connect, wait_until_equal
from tests.support.endpoint import serve_endpoint
from tests.support.models import generate_silence
from tests.support.project import REPOSITORY_ROOT

TUTORIAL_DIRECTORY = REPOSITORY_ROOT / "docs" / "tutorial"
QUIZ = """name: quiz
instructions: Quiz.
variables: {prize: a star}
stages:
  - {name: one, ask: What is 17 plus 26, expect: number, answer: 43}
  - {name: two, ask: What is 2 plus 2, expect: number, answer: 4}
lines: {right: Good.}
ending: You win {{ prize }}.
"""


@pytest.fixture
def scenarios_directory(tmp_path):
    (scenarios_directory := tmp_path / "scenarios").mkdir()
    (scenarios_directory / "quiz.yaml").write_text(QUIZ)
    return scenarios_directory


@pytest.fixture
def start_on_servers(nats_url, redis_url, scenarios_directory, start_cuecard):
    defaults = {"nats_url": nats_url, "redis_url": redis_url, "scenarios_dir": scenarios_directory}
    return lambda **settings: start_cuecard(**defaults | settings)


async def test_a_blocked_phrase_reaches_no_caption_voice_or_history(
    start_on_servers, scenarios_directory
):
    (scenarios_directory / "a.yaml").write_text(
        "name: a\ninstructions: Sell.\nnever_say: [full refund]"
    )
    cuecard = await start_on_servers()
    cuecard.llm.response = "Of course, have a **full** refund today."
    async with connect(cuecard.url, "a") as client:
        assert (
            await client.request_reply("Money back?")
            == "Of course,— Let's talk about something else."
        )
        reply_id = client.get_events("response.done")[-1]["response"]["id"]

        async def get_blocked_reason():
            return (
                await cuecard.http.get(f"/v1/sessions/{client.session}/turns/{reply_id}")
            ).json()["blocked"]

        await wait_until_equal(get_blocked_reason, "never_say")
        assert "full" not in str(
            [client.events, await cuecard.get_history(client.session), cuecard.tts.clauses]
        )


async def test_a_turn_shows_its_exact_prompt_and_state(start_on_servers):
    cuecard = await start_on_servers()
    async with connect(cuecard.url, "math-tutor", output="text") as client:
        await client.wait_for_reply()
        await client.request_reply("1")
        sent_messages, turns_url = (
            await cuecard.llm.prompts.get(),
            f"/v1/sessions/{client.session}/turns",
        )

        async def get_verdicts():
            return [turn["verdict"] for turn in (await cuecard.http.get(turns_url)).json()]

        await wait_until_equal(get_verdicts, [None, "wrong"])
        turn = (await cuecard.http.get(turns_url)).json()[-1]["turn"]
        detail = (await cuecard.http.get(f"{turns_url}/{turn}")).json()
    assert detail["cue"]["messages"] == [message.model_dump() for message in sent_messages]
    assert list(detail["layers"]) == ["agent", "scenario", "direction"]
    assert detail["before"]["tries"] == 0
    assert detail["after"]["tries"] == 1


async def test_a_lesson_continues_without_the_model(start_on_servers):
    cuecard = await start_on_servers()
    cuecard.llm.response = ModelError("down")
    async with connect(cuecard.url, "math-tutor", output="text") as client:
        await client.wait_for_reply()
        assert re.search(
            r"after our sums\. What.* plus", await client.request_reply("I like big dinosaurs")
        )


async def test_an_expected_answer_ends_the_turn_sooner_and_silence_gets_a_reprompt(
    start_on_servers, scenarios_directory, speech
):
    (scenarios_directory / "quiz.yaml").write_text(f"{QUIZ}silence_seconds: 1")
    cuecard = await start_on_servers()
    async with connect(cuecard.url, "quiz") as client:
        await client.wait_for_reply()
        cuecard.stt.transcript = "43."
        await client.send_audio(speech + generate_silence(0.45))
        await client.wait_for_event("response.created")
        await client.send_audio(generate_silence(1))
        assert await client.wait_for_reply() == "Good. What is 2 plus 2"
        assert re.fullmatch(
            r"(Take your time.|Are you still there.) What is 2 plus 2",
            await client.wait_for_reply(),
        )


async def test_a_scenarios_language_reaches_the_stt_and_a_missing_voice_is_announced(
    start_on_servers, speech
):
    cuecard = await start_on_servers()
    async with connect(cuecard.url, "croatian-nouns", events="cuecard") as client:
        await client.wait_for_reply()
        await client.send_audio(speech + generate_silence(2))
        await client.wait_for_reply()
    (notice,) = client.get_events("cuecard.notice")
    assert cuecard.stt.language == "hr"
    assert "no voice for the language 'hr'" in notice["message"]


@pytest.mark.parametrize(
    ("answer", "caption_pattern", "history_text"),
    [
        ("The capital of France, I think, is Paris.", "The capital[^P]*—", ""),
        (
            "Good question. As far as I know, it is Paris.",
            "Good question. As far[^P]*—",
            "Good question. ",
        ),
        ("Good question. Paris.", "Good question.", "Good question. "),
    ],
)
async def test_a_blocked_fragment_is_marked_as_cut_and_left_out_of_the_history(
    cuecard, answer, caption_pattern, history_text
):
    blocked_line = "Let's talk about something else."
    await cuecard.http.put("/v1/users/ana", json={"never_say": ["Paris"]})
    cuecard.llm.response = answer
    async with connect(cuecard.url, user="ana") as client:
        reply = await client.request_reply("What is the capital?")
        assert re.fullmatch(f"{caption_pattern} {blocked_line}", reply)
        has_marker_audio = len(client.get_last_audio()) > len(TONE_PCM) * len(cuecard.tts.clauses)
        assert has_marker_audio == caption_pattern.endswith("—")
        expected = [("user", "What is the capital?"), ("assistant", history_text + blocked_line)]
        await wait_until_equal(lambda: cuecard.get_history(client.session), expected)


async def test_distress_gets_the_authored_reply_and_an_event(
    start_on_servers, scenarios_directory, nats_url
):
    (scenarios_directory / "agent.yaml").write_text(
        "safety: {distress_reply: {en: I am calling your teacher.}}"
    )
    cuecard = await start_on_servers()
    async with await nats.connect(nats_url) as bus, connect(cuecard.url, user="ana") as client:
        alerts = await bus.subscribe("cuecard.alert")
        await bus.flush(), await bus.flush()
        assert await client.request_reply("My dad hits me") == "I am calling your teacher."
        alert = json.loads((await alerts.next_msg(10)).data)
    assert alert["user"] == "ana"
    assert alert["session"] == client.session
    assert alert["phrase"] == "abuse"
    assert (await cuecard.http.get("/v1/alerts")).json() == [alert | {"acknowledgement": None}]
    assert cuecard.llm.prompts.empty()


async def test_a_moderation_endpoint_screens_input_and_output_and_fails_closed(start_on_servers):
    def moderate(body):
        is_self_harm, is_offensive = "gloomy" in body["input"], "nasty" in body["input"]
        return {
            "results": [
                {
                    "flagged": is_self_harm or is_offensive,
                    "categories": {"self-harm/intent": is_self_harm},
                }
            ]
        }

    async with serve_endpoint() as server:
        server.build_response = moderate
        cuecard = await start_on_servers(moderation_url=server.url)
        async with connect(cuecard.url, output="text") as client:
            assert await client.request_reply("Hello") == "know Hello"
            assert "not something I can talk about" in await client.request_reply("Be nasty")
            assert "someone you trust" in await client.request_reply("I feel gloomy")
            assert "someone you trust" in await client.request_reply("He does nasty things to me")
            for server.status, cuecard.llm.response in ((200, "How nasty."), (500, "How nice.")):
                assert await client.request_reply("Well?") == "Let's talk about something else."


async def test_an_edit_and_a_variable_reach_a_lesson_without_resetting_its_progress(
    start_on_servers, scenarios_directory
):
    cuecard = await start_on_servers()
    async with connect(cuecard.url, "quiz", output="text") as client:
        await client.wait_for_reply()
        await client.request_reply("43")
        (scenarios_directory / "quiz.yaml").write_text(QUIZ.replace("Good.", "Splendid."))
        await cuecard.http.get("/v1/scenarios")
        (scenarios_directory / "quiz.yaml").write_text(QUIZ.replace("stages", "stges"))
        assert "line 4" in (await cuecard.http.get("/v1/scenarios")).json()["problems"][0]
        change = {"session": client.session, "variables": {"prize": "{{ 7 * 7 }}"}}
        assert (await cuecard.http.post("/v1/scenario-changes", json=change)).is_success
        assert await client.request_reply("four") == "Splendid. You win {{ 7 * 7 }}."


async def test_a_saved_file_is_reloaded_without_a_request(start_on_servers, scenarios_directory):
    cuecard = await start_on_servers()
    async with connect(cuecard.url, output="text") as client:
        (scenarios_directory / "agent.yaml").write_text("never_say: hello")
        await wait_until_equal(
            lambda: client.request_reply("Hello"), "Let's talk about something else."
        )


async def test_a_stored_scenario_overrides_the_directory_and_keeps_its_versions(start_on_servers):
    http = (await start_on_servers()).http

    async def get_source():
        entries = (await http.get("/v1/scenarios")).json()["scenarios"]
        return next(
            (entry["source"], entry["version"], entry["hides"])
            for entry in entries
            if entry["name"] == "quiz"
        )

    first, second = f"\ufeff# Mine\r\n{QUIZ}", json.dumps({"name": "quiz", "instructions": "😀"})
    for text, version in ((first, 1), (first, 1), (second, 2)):
        assert (await http.put("/v1/scenarios/quiz", content=text)).json()["version"] == version
    for text, cause in (("name: quiz", "instructions"), (QUIZ.replace("quiz", "other"), "line 1")):
        assert cause in (await http.put("/v1/scenarios/quiz", content=text)).json()["detail"]
    assert await get_source() == ("stored", 2, ["folder"])
    assert (await http.get("/v1/scenarios/quiz")).json() == json.loads(second)
    assert (await http.delete("/v1/scenarios/quiz")).status_code == 204
    assert await get_source() == ("folder", None, [])
    assert len((await http.get("/v1/scenarios/quiz/versions")).json()) == 2
    assert (await http.get("/v1/scenarios/quiz/versions/1")).json()["text"] == first[1:]


async def test_the_model_calls_a_tool_and_a_slow_one_does_not_block_the_conversation(
    start_on_servers, scenarios_directory, tmp_path
):
    (scenarios_directory / "a.yaml").write_text("name: a\ninstructions: Help.\ntools: [reason]")
    cuecard = await start_on_servers()
    llm = cuecard.llm
    async with connect(cuecard.url, "a", output="text") as client:
        llm.tool_choice = {"name": "calculate", "arguments": {"expression": "1"}}
        assert await client.request_reply("Not offered") == "Help Not offered"
        llm.completion_allowed.clear()
        llm.tool_choice = {"name": "reason", "arguments": {"question": "Why?"}}
        assert await client.request_reply("Hard one") == "One moment."
        assert client.get_events("response.done")[-1]["response"]["metadata"] == {
            "waiting_for": "tool"
        }

        async def is_waiting():
            return (await cuecard.http.get(f"/v1/sessions/{client.session}")).json()["waiting"]

        await wait_until_equal(is_waiting, True)
        assert await client.request_reply("Meanwhile") == "Help Meanwhile"
        llm.completion_allowed.set()
        assert "returned: Noted: Why?" in await client.wait_for_reply()


async def test_the_tutorials_reception_desk_signs_a_visitor_in_and_forgets_them(
    start_on_servers, tmp_path
):
    tools = tmp_path / "tools.yaml"
    tools.write_text(
        f"mcp:\n  desk:\n    command: [{sys.executable}, {TUTORIAL_DIRECTORY / 'front_desk.py'}]"
    )
    cuecard = await start_on_servers(
        scenarios_dir=TUTORIAL_DIRECTORY / "scenarios", tools_file=tools
    )
    async with connect(cuecard.url, "reception", output="text", events="cuecard") as client:
        await client.wait_for_reply()
        for text in ("I'm Zed Visitor", "I need a quote", "Three", "Yes"):
            await client.request_reply(text)
        assert (
            await client.wait_for_reply()
            == "Your badge is number 1. Please wait in the lounge. Goodbye!"
        )
        await client.wait_for_event("cuecard.visit")
        assert await client.request_reply("Hello") == "Welcome! What is your name?"
        store = cuecard.runtime.store
        entries = await asyncio.gather(*map(store.get, await store.list_keys("")))
        assert b"Zed" not in b"".join(entry.data for entry in entries if entry)
