"""Tests that a request that was not fully parsed gives a question, and never a plan."""

import pytest

from tests.robot.test_planning import build_home_state, plan_request
from tests.support.dialogue import Dialogue

BRING_WATER = {"need": "drink", "do": "bring", "object": "water"}
DISCARD_BOOK = {"need": "no book", "do": "throw away", "object": "book"}
GUESS = {"need": "pen", "do": "bring", "object": "book"}


@pytest.mark.parametrize(
    "text",
    [
        "Did you clean the kitchen?",
        "Can I open the fridge?",
        "Throw away the book?",
        "Throw away the book, never mind.",
        "Throw away the book. No, don't throw it away!",
        "Throw away the book, the mug instead.",
        "Throw away the book. Not the book.",
        "Throw away the book. I lied.",
        "Bring me the book, I don't want it.",
        "Bring me the book. Yes, but",
        "Clean the kitchen if it is dirty.",
        "Clean the kitchen on Sunday.",
        "Clean the kitchen in 5.",
        "Go to the sink, go to the desk first.",
        "Go to the desk or the sink.",
        "Bring me nine apples.",
        "Give the book to Anna.",
        "Bring her the book.",
        "Throw away everything on the counter but save the water.",
    ],
)
async def test_an_unparsed_word_gives_a_question(text):
    assert (await plan_request(text)).kind == "question"


@pytest.mark.parametrize(
    ("text", "model_answer"),
    [
        ("I will be thirsty tomorrow.", BRING_WATER),
        ("I am thirsty, no, forget it.", BRING_WATER),
        ("Can you tell me where the book is?", DISCARD_BOOK),
        ("You threw away the book?", DISCARD_BOOK),
        ("Remind me to bin the book.", DISCARD_BOOK),
    ],
)
async def test_the_fallback_to_the_model_cannot_move_the_robot(text, model_answer):
    assert (await plan_request(text, model_answer)).kind == "question"


async def test_another_planner_cannot_ignore_a_time():
    proposal = await plan_request("Clean the kitchen tonight.", 'clean("kitchen")', planner="code")
    assert proposal.kind == "question"


@pytest.mark.parametrize(
    "text",
    [
        "Good morning, could you clean the kitchen, if you don't mind?",
        "Sorry, bring me the book.",
        "The apple is rotten, throw it away.",
        "First go to the desk, then the sink.",
        "Clean the kitchen along the walls first.",
        "Bring me something fizzy",
        "Bring me a cold drink.",
        "I spilled my drink, can you help?",
    ],
)
async def test_courtesy_reasons_and_descriptions_still_give_a_plan(text):
    assert (await plan_request(text, BRING_WATER)).kind == "plan"


async def test_talk_that_mentions_a_time_stays_talk():
    assert (await plan_request("I have a party tomorrow.", {"do": "talk"})).kind == "talk"


async def test_the_words_of_a_custom_skill_are_parsed():
    skill = {"does": "set the alarm for the {time}", "arguments": {"time": ["morning", "evening"]}}
    world_state = build_home_state(skills={"set_alarm": skill})
    assert (
        await plan_request("Set the alarm for the morning.", world_state=world_state)
    ).kind == "plan"


@pytest.mark.parametrize("reply", ["Not sure.", "Yes, but blue is okay."])
async def test_only_a_plain_yes_accepts_a_guess(reply):
    assert (await plan_request(f"Get me something to write with. {reply}", GUESS)).plan is None


async def answer_question(request, reply, *model_answers):
    """Return the text that the robot gets after it asks about `request`."""
    dialogue = Dialogue("robot: true").say(request)
    proposal = await plan_request(request, *model_answers)
    return dialogue.finish_planning(proposal).say(None).say(reply).state.robot.request.request


async def test_a_restated_request_replaces_the_unparsed_one():
    assert await answer_question("Clean the kitchen later.", "Go home.") == "Go home."


async def test_a_yes_accepts_a_guess_after_a_request_with_no_full_stop():
    text = await answer_question("get me something to write with", "yes please", GUESS)
    assert (await plan_request(text, GUESS)).kind == "plan"
