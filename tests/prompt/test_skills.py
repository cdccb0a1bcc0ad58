"""A skill replaces a free reply only where the operator's scenario, rules and tools allow it."""

import pytest

from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.directory_source import load_bundled_scenarios
from tests.support.dialogue import Dialogue

ALL_SCENARIOS = {"clock": ["*"], "calculate": ["*"], "decline": ["*"]}
TIME_REQUEST = "What time is it?"
SUM_REQUEST = "What is 17 plus 26?"
REMINDER_REQUEST = "Remind me to water the plants"
LESSON = f"stages: [{{name: sum, ask: '{SUM_REQUEST}', expect: number, answer: 43}}]"


def start_dialogue(scenario="", **agent_fields):
    return Dialogue(scenario, agent=Agent(skills=ALL_SCENARIOS, **agent_fields))


def uses_skill(dialogue, text):
    intent = dialogue.say(text).intent
    return intent is not None and intent.name == "skill"


@pytest.mark.parametrize("text", [TIME_REQUEST, SUM_REQUEST, REMINDER_REQUEST])
def test_a_custom_scenario_has_skills_only_if_the_agent_names_it(text):
    assert not uses_skill(Dialogue(""), text)
    assert uses_skill(dialogue := start_dialogue(), text)
    assert not dialogue.cue.messages


def test_turning_one_skill_off_keeps_the_others():
    scenario = load_bundled_scenarios()["free-conversation"]
    dialogue = Dialogue(scenario, agent=Agent(skills={"decline": []}))
    assert not uses_skill(dialogue, REMINDER_REQUEST)
    assert uses_skill(dialogue, TIME_REQUEST)


@pytest.mark.parametrize(
    ("scenario", "text"),
    [
        (LESSON, SUM_REQUEST),
        ("stages: [{name: story, ask: What happens next?}]", TIME_REQUEST),
        ("stages: [{name: talk, until: stage.turns > 0}]", TIME_REQUEST),
        ("language: hr", SUM_REQUEST),
        ("secrets: [43]", SUM_REQUEST),
        ("robot: true", REMINDER_REQUEST),
        ("tools: [add_task]", REMINDER_REQUEST),
        ("tools: [clock]", TIME_REQUEST),
        ("tools: [hotel_time]", TIME_REQUEST),
        ("whenever: [{examples: what is the time, say: Tea time.}]", TIME_REQUEST),
    ],
)
def test_a_skill_yields_to_the_scenario(scenario, text):
    assert not uses_skill(start_dialogue(scenario), text)


def test_a_finished_lesson_tells_the_time_but_does_no_sums():
    dialogue = start_dialogue(LESSON).say("43")
    assert not uses_skill(dialogue, SUM_REQUEST)
    assert uses_skill(dialogue, TIME_REQUEST)


def test_a_robot_gets_no_request_that_a_skill_answers():
    dialogue = Dialogue(load_bundled_scenarios()["robot-helper"]).say(TIME_REQUEST)
    assert (dialogue.state.pending_call.tool, dialogue.state.robot.request) == ("clock", None)


def test_a_forbidden_tool_is_not_called():
    dialogue = start_dialogue(tools={"never": ["clock"]}).say(TIME_REQUEST)
    assert (dialogue.reply, dialogue.state.pending_call) == ("Sorry, I can't do that here.", None)


def test_a_failed_call_gets_the_failed_line():
    dialogue = start_dialogue().say(TIME_REQUEST).finish_call("timed_out").say(None)
    assert (dialogue.reply, dialogue.state.is_waiting) == ("Sorry, I couldn't do that.", False)


def test_a_turn_that_grows_does_not_get_the_earlier_result():
    dialogue = start_dialogue().say("What is 17 times twenty", turn="t1").finish_call(result="340")
    dialogue.say("What is 17 times twenty three", turn="t1")
    assert dialogue.state.pending_outcome is None
    assert dialogue.finish_call(result="391").say(None).reply == "17 times 23 is 391."


def test_a_result_is_spoken_before_the_reply_to_the_next_utterance():
    dialogue = start_dialogue().say(SUM_REQUEST).finish_call(result="43")
    assert dialogue.say("Hello", model="Hi.").reply == "17 plus 26 is 43. Hi."
