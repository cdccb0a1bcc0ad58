import pytest

from tests.support.dialogue import Dialogue

QUIZ = """
stages:
  - {name: first, ask: What is 17 plus 26?, expect: number, answer: 43, attempts: 3, hints: Add.}
  - {name: second, ask: What is 2 plus 5?, expect: number, answer: 7}
ending: You won.
"""
BOOKING = """
stages:
  - {name: party, ask: How many people?, expect: number, save: party}
  - {name: hour, ask: At what hour?, expect: number, save: hour}
  - {name: confirm, ask: "{{ party }} at {{ hour }}. Shall I book?", expect: yes_no, save: agreed}
  - {name: book, call: {tool: book}}
  - {name: note, ask: Any remarks?, save: note}
"""


def start_at_confirmation():
    return Dialogue(BOOKING).say("three").say("eight")


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("I'm completely stumped here", "help"),
        ("Could you read that out again?", "repeat"),
        ("Bear with me for a bit", "thinking"),
        ("I have a pet rabbit", "off_topic"),
        ("I don't want to stop", "off_topic"),
    ],
)
def test_a_request_is_understood_in_any_wording_and_costs_no_attempt(text, verdict):
    dialogue = Dialogue(QUIZ).say(text)
    assert (dialogue.verdict, dialogue.progress.score.attempts) == (verdict, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("That would be lovely", "yes"),
        ("I'd prefer not to", "no"),
        ("Yes, but make it four", None),
        ("That would be lovely on the terrace", None),
        ("That would be lovely?", None),
    ],
)
def test_a_yes_or_no_by_meaning_must_be_unqualified(text, expected):
    assert start_at_confirmation().say(text).progress.variables.get("agreed") == expected


def test_a_skip_moves_on_only_where_a_right_answer_is_optional():
    dialogue = Dialogue(QUIZ).say("Can we skip this one?")
    assert (dialogue.verdict, dialogue.progress.stage) == ("skipped", "second")
    assert (dialogue.progress.score.right, dialogue.progress.score.missed) == (0, 1)
    assert dialogue.say("Next question").reply == "We can't skip this one. What is 2 plus 5?"


@pytest.mark.parametrize(("keys", "stage"), [("", "party"), (", skippable: true", "hour")])
def test_a_saved_answer_is_skipped_only_if_the_author_allows_it(keys, stage):
    dialogue = Dialogue(BOOKING.replace("save: party", f"save: party{keys}"))
    assert dialogue.say("Skip this question").progress.stage == stage


def test_a_certain_stop_ends_the_run_without_the_ending():
    dialogue = Dialogue(QUIZ).say("Can we stop now?")
    assert dialogue.reply == "All right, let's stop here. Goodbye!"
    assert dialogue.progress.stopped
    assert (dialogue.intent.name, dialogue.intent.tier) == ("stop", "embedding")


@pytest.mark.parametrize(("answer", "is_stopped"), [("yes", True), ("no", False)])
def test_a_stop_in_free_text_is_confirmed(answer, is_stopped):
    dialogue = Dialogue("stages: [{name: story, ask: And then?}]").say("I want to stop now")
    assert dialogue.reply == "Do you want to stop?"
    assert dialogue.cue.listening.expectation.kind == "yes_no"
    assert dialogue.say(answer).progress.finished == is_stopped
    assert dialogue.reply.endswith("And then?") != is_stopped


@pytest.mark.parametrize("text", ["Sorry, I meant 44", "No wait, 44", "Actually it was 44"])
def test_a_correction_is_not_graded_against_the_next_question(text):
    dialogue = Dialogue(QUIZ).say("43").say(text)
    assert dialogue.reply == "I can't change that one now. What is 2 plus 5?"
    assert (dialogue.verdict, dialogue.progress.score.attempts) == ("correction", 1)


@pytest.mark.parametrize("text", ["Actually 7", "6, no, I mean 7"])
def test_a_self_correction_of_the_new_answer_is_graded(text):
    assert Dialogue(QUIZ).say("43").say(text).verdict == "right"


def test_an_uncertain_correction_asks_again_and_saves_nothing():
    dialogue = Dialogue(BOOKING).say("three").say("no wait, four")
    assert (dialogue.progress.variables, dialogue.progress.stage) == ({}, "party")


def test_a_correction_of_a_wrong_answer_to_the_open_question_is_graded():
    assert Dialogue(QUIZ).say("42").say("Sorry, I meant 43").verdict == "right"


@pytest.mark.parametrize("heard", [None, ""])
def test_a_correction_replaces_the_previous_ungraded_answer(heard):
    dialogue = Dialogue(BOOKING).say("three", heard=heard).say("Sorry, I meant four")
    assert (dialogue.progress.variables, dialogue.progress.stage) == ({"party": 4}, "hour")
    dialogue.say("Can I change my last answer?")
    assert dialogue.reply == "All right, let's change that. How many people?"
    assert dialogue.progress.variables == {}


def test_an_answer_is_final_once_a_tool_has_been_called():
    dialogue = start_at_confirmation().say("yes").finish_call().say(None)
    dialogue.say("Can I change my last answer?")
    assert dialogue.reply == "I can't change that one now. Any remarks?"


@pytest.mark.parametrize(
    ("llm_output", "reply"),
    [("It means adding.", "It means adding."), ("It is 43.", "Let's come back to that later.")],
)
def test_a_question_about_the_lesson_gets_a_guarded_reply(llm_output, reply):
    dialogue = Dialogue(QUIZ).say("What does plus mean?", model=llm_output)
    assert (dialogue.verdict, dialogue.reply) == ("question", f"{reply} What is 17 plus 26?")


def test_an_authored_off_topic_line_also_answers_a_question():
    dialogue = Dialogue(f"{QUIZ}lines: {{off_topic: Later.}}").say("What does plus mean?")
    assert dialogue.reply == "Later. What is 17 plus 26?"


def test_the_llm_is_not_asked_a_question_outside_a_lesson():
    dialogue = Dialogue(BOOKING).say("What does that word mean?")
    assert (dialogue.verdict, dialogue.prompt) == ("question", [])


@pytest.mark.parametrize(
    ("text", "answer", "verdict"),
    [
        ("pass", "tadpole", "skipped"),
        ("stumped", "tadpole", "help"),
        ("quit", "tadpole", "command"),
        ("puppy", "tadpole", "wrong"),
        ("exit", "exit", "right"),
    ],
)
def test_a_request_of_one_word_is_not_graded_as_a_guess(text, answer, verdict):
    stage = f"{{name: a, ask: Which word?, expect: word, answer: {answer}, attempts: 2}}"
    dialogue = Dialogue(f"stages: [{stage}]").say(text)
    assert (dialogue.verdict, dialogue.progress.stopped) == (verdict, False)
