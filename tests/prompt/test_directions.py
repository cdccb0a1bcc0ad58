"""The guard against the LLM speaking its `improvise` direction."""

import json

import pytest

from cuecard.language.guardrails import Guard
from cuecard_gateway.guardrails.incremental_guard import IncrementalGuard
from tests.support.dialogue import Dialogue

CHEER = "That was a hard one. Cheer me on to try again, in one short sentence."


def get_reply(direction, llm_output):
    greeting = json.dumps({"improvise": direction, "otherwise": "Fallback."})
    stages = f"stages: [{{name: a, ask: Ready}}]\nending: {greeting}"
    return Dialogue(stages).say("a red kite", model=llm_output).reply


@pytest.mark.parametrize(
    ("direction", "llm_output"),
    [
        (CHEER, "Cheer me on!"),
        (CHEER, "In one short sentence: you can do it."),
        ("In one short sentence, say that you believe in me.", "Say that you believe in me."),
        ("Continue the story from there.", "(Continue the story from there.)"),
        ("Odgovori mi jednom kratkom rečenicom.", "Odgovori mi jednom rečenicom."),
    ],
)
def test_an_echo_of_the_direction_is_replaced(direction, llm_output):
    assert get_reply(direction, llm_output) == "Fallback."


@pytest.mark.parametrize(
    ("direction", "llm_output"),
    [
        (CHEER, "Go on, try again!"),
        ("The museum closes at five. Tell me so.", "The museum closes at five."),
        ("Explain what a noun is.", "Let me explain what a noun is."),
        ("Pass this on: Ask at the desk.", "Ask at the desk."),
    ],
)
def test_the_content_of_a_direction_may_be_spoken(direction, llm_output):
    assert get_reply(direction, llm_output) == llm_output


def test_only_the_start_of_an_echo_delays_streaming():
    guard = IncrementalGuard(Guard(directions=["cheer me on"]))
    chunks = ["You can", " do it. Cheer me", " on."]
    assert [guard.push_text(chunk) for chunk in chunks] == ["You can", "", ""]
    assert guard.violation == "verdict"
