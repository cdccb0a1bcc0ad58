"""Tests commanding a robot in a conversation."""

import pytest

from cuecard.messages.robot import Proposal, ReportTask
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.state import ScenarioState, VisitState
from cuecard_prompt.robot.client import record_report
from cuecard_robot.control.controller import RobotController
from tests.support.client import connect, open_connection, wait_until_equal
from tests.support.dialogue import Dialogue
from tests.support.models import generate_silence
from tests.support.robots import RobotRestClient, has_left_dock, stub_planner, write_home_world

PLAN_CONFIRMATION = "I will clean the kitchen, and stay off the rug."


@pytest.fixture
def start_conversation(start_cuecard, enter_context, tmp_path, monkeypatch):
    async def start_conversation(speed, **query):
        cuecard = await start_cuecard(worlds_dir=write_home_world(tmp_path, speed))
        cuecard.planner_requests, cuecard.robot = (
            stub_planner(monkeypatch),
            RobotRestClient(cuecard.http),
        )
        client = await enter_context(connect(cuecard.url, "robot-helper", **query))
        await client.wait_for_reply()
        return cuecard, client

    return start_conversation


async def start_cleaning(cuecard, client):
    async def has_departed():
        return has_left_dock(await cuecard.robot.get())

    await client.request_reply("Clean the kitchen.")
    await client.wait_for_reply()
    await wait_until_equal(has_departed, True)


async def test_a_task_is_confirmed_run_and_reported_while_the_conversation_continues(
    start_conversation,
):
    cuecard, client = await start_conversation(25, output="text")
    await client.request_reply("Bring me the sponge.")
    assert "sponge" in await client.wait_for_reply()
    cuecard.llm.response = "Fully charged."
    await client.send_text("How are you?")
    reply_text = ""
    while not ("That is done." in reply_text and "Fully charged." in reply_text):
        reply_text += await client.wait_for_reply()
    assert "sponge at sofa" in (await cuecard.robot.get())["facts"]


async def test_an_interrupted_confirmation_starts_nothing_and_the_correction_is_appended(
    start_conversation,
):
    cuecard, client = await start_conversation(1)
    await client.request_reply("Clean the kitchen.")
    await client.wait_for_event("response.output_audio.delta")
    await client.request_reply("But stay off the rug.")
    assert await cuecard.robot.get_task_state() is None
    assert "rug" in await client.wait_for_reply()
    await wait_until_equal(cuecard.robot.get_task_state, "running")
    assert cuecard.planner_requests[-1] == "Clean the kitchen. But stay off the rug."
    assert (await cuecard.robot.get())["task"]["plan"]["avoid"] == ["rug"]


async def test_a_late_exclusion_ends_the_task_and_replans_the_remaining_steps(start_conversation):
    cuecard, client = await start_conversation(2, output="text")
    await start_cleaning(cuecard, client)
    await client.send_text("Oh, and stay off the rug.")
    while PLAN_CONFIRMATION not in await client.wait_for_reply():
        pass

    async def get_latest_task():
        task = (await cuecard.robot.get())["task"]
        return task["state"], task["plan"]["avoid"]

    await wait_until_equal(get_latest_task, ("running", ["rug"]))


async def test_a_cancellation_is_acknowledged_even_if_the_task_report_is_lost(
    start_conversation, monkeypatch
):
    monkeypatch.setattr(RobotController, "_report_progress", lambda *_: None)
    cuecard, client = await start_conversation(100, output="text")
    await start_cleaning(cuecard, client)
    await client.send_text("Never mind.")
    while "leave it" not in (reply := await client.wait_for_reply()):
        pass
    assert "All right, I will leave it." in reply


@pytest.mark.parametrize("method", ["typed", "button", "spoken"])
async def test_a_stop_needs_no_model_in_any_scenario(start_conversation, speech, method):
    cuecard, client = await start_conversation(2)
    await start_cleaning(cuecard, client)
    change = {"session": client.session, "scenario": "math-tutor"}
    await cuecard.http.post("/v1/scenario-changes", json=change)
    cuecard.llm.generation_allowed.clear()
    if method == "typed":
        await client.send_text("Oh, STOP!")
    elif method == "button":
        await client.connection.send_raw('{"type": "cuecard.robot.stop"}')
    else:  # The speaker neither pauses nor finishes.
        cuecard.stt.transcript = "Please stop and"
        await client.send_audio(generate_silence(0.2) + speech[:48_000])
    await wait_until_equal(cuecard.robot.get_task_state, "stopped")
    assert (await cuecard.robot.get())["stopped"]
    assert await cuecard.robot.is_stationary()


@pytest.mark.parametrize("method", ["disconnect", "heartbeat timeout", "cancel"])
async def test_a_task_ends_when_its_client_disconnects_times_out_or_cancels(
    start_conversation, method
):
    cuecard, client = await start_conversation(2, output="text", events="cuecard")
    await start_cleaning(cuecard, client)
    if method == "disconnect":
        await client.connection.close()
    elif method == "heartbeat timeout":
        await client.connection.send_raw('{"type": "cuecard.robot.heartbeat"}')
    else:
        await client.send_text("Never mind.")
    await wait_until_equal(cuecard.robot.get_task_state, "stopped")
    assert not (await cuecard.robot.get())["stopped"]


async def test_a_session_commands_only_the_robot_that_it_was_given(start_conversation):
    cuecard, _ = await start_conversation(1)

    async def is_stopped():
        return (await cuecard.robot.get())["stopped"]

    async def create_token(**grant):
        return (await cuecard.http.post("/v1/tokens", json=grant)).json()["token"]

    async with connect(cuecard.url, "robot-helper", await create_token(), output="text") as client:
        await client.wait_for_reply()
        await client.request_reply("Bring me the sponge.")
        assert "no robot" in await client.wait_for_reply()
        await client.send_text("Stop!")
        await client.connection.send_raw('{"type": "cuecard.robot.stop"}')
        assert (await client.wait_for_event("error"))["error"]["code"] == "no_robot"
    async with open_connection(
        cuecard.url, "robot-helper", await create_token(robot="other"), robot="home"
    ) as client:
        assert (
            "not issued for the robot" in (await client.wait_for_event("error"))["error"]["message"]
        )
    assert cuecard.planner_requests == []
    assert not await is_stopped()
    async with connect(cuecard.url, "robot-helper", await create_token(robot="home")) as client:
        await client.connection.send_raw('{"type": "cuecard.robot.stop"}')
        await wait_until_equal(is_stopped, True)
        await client.connection.send_raw('{"type": "cuecard.robot.reset"}')
        assert (await client.wait_for_event("error"))["error"]["code"] == "operator_only"
        assert await is_stopped()


def build_planned_dialogue(scenario_yaml=""):
    dialogue = Dialogue(f"robot: true\n{scenario_yaml}").say("Clean up.")
    return dialogue.finish_planning(Proposal(kind="plan", say=PLAN_CONFIRMATION))


def test_only_a_fully_played_confirmation_starts_a_task():
    assert build_planned_dialogue().say(None).state.robot.active.phase == "started"
    assert (
        build_planned_dialogue().say(None, heard="I will clean the kitchen,").state.robot.active
        is None
    )
    assert build_planned_dialogue().say(None, heard=PLAN_CONFIRMATION).state.robot.active is None
    assert build_planned_dialogue("never_say: [rug]").say(None).state.robot.active is None
    assert (
        build_planned_dialogue().say(None).hear("I will clean").state.robot.active.phase
        == "withdrawn"
    )


def test_more_words_replace_a_plan_that_is_still_unspoken():
    dialogue = build_planned_dialogue().say("Not the rug.")
    assert PLAN_CONFIRMATION not in dialogue.reply
    assert dialogue.state.robot.active is None
    assert dialogue.state.robot.request.request == "Clean up. Not the rug."
    declined = build_planned_dialogue().say(None, heard="I will").say("No, thanks.")
    assert declined.state.robot.request is None
    assert not declined.state.is_waiting


def test_a_request_over_the_length_limit_keeps_its_exclusion():
    dialogue = Dialogue("robot: true").say("Stay off the rug, " + "please, " * 59)
    assert "rug" in dialogue.say("And clean the kitchen.").state.robot.request.request


def test_a_cancellation_ends_the_running_task_while_another_request_is_pending():
    state = build_planned_dialogue().say(None).say("Hm, that is loud.").say("Never mind.").state
    assert state.robot.request is None
    assert state.robot.active.phase == "withdrawn"


def test_the_next_visitor_can_cancel_a_task_without_seeing_its_details():
    dialogue = build_planned_dialogue().say(None)
    run = ScenarioState(scenario=dialogue.state.scenario)
    dialogue.apply(transitions.start_visit, VisitState(id="v2", last_turn_at=2), run, "run2")
    report = ReportTask(session="s", task=dialogue.state.robot.active.task, news="Now the kitchen.")
    dialogue.apply(record_report, report)
    assert "Clean up" not in dialogue.state.model_dump_json()
    assert "kitchen" not in dialogue.state.robot.model_dump_json()
    assert dialogue.say("Never mind.").state.robot.active.phase == "withdrawn"
