import re
from random import Random

import pytest

from cuecard.messages.tools import ToolSpec
from cuecard_prompt.conversation import transitions
from cuecard_prompt.engine.templates.evaluator import evaluate_template
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.directory_source import load_bundled_scenarios
from cuecard_prompt.turns import llm_prompt
from tests.support.dialogue import SETTINGS, Dialogue, parse_test_scenario

QUIZ_SCENARIO = """
variables: {prize: a star}
stages:
  - name: first
    ask: What is 17 plus 26?
    expect: number
    answer: 43
    hints: [It is forty-three., Add the tens., Then the ones.]
    lines: {wrong: {say: No., improvise: Encourage me., otherwise: Go on.}}
  - name: second
    ask: Which is a fruit, a pear or a brick?
    choices: [pear, brick]
    answer: pear
    attempts: 2
    lines: {missed: "It was {{ answer }}.", off_topic: {improvise: Reply.}}
ending: You win {{ prize }}.
"""
TOOL_CALL_SCENARIO = """
stages:
  - {name: book, call: {tool: book, with: {seats: 2}}, save: booking}
  - {name: done, say: "Seat {{ booking.seat }}."}
ending: Enjoy it.
"""


def edit_scenario(dialogue, text):
    dialogue.state = dialogue.state.copy_with_new_version()
    dialogue.state.run.scenario = parse_test_scenario(text)
    return dialogue


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ 0.1 + 0.2 }}", 0.3),
        ("{{ 1 / 3 }} and {{ 6 / 3 }}", "1/3 and 2"),
        ("{{ typed + 1 }}", 8),
        ("{{ round(2.5) }}", 3),
        ("{{ 'yes' if agreed else 'none' }}", "none"),
        ("{{ agreed == false }}", True),
        ("{{ 'CAFE' in ['café'] }}", True),
        ("{% if typed > 9 %}a{% elif typed > 6 %}b{% else %}c{% endif %}", "b"),
        ("{{ words('to be, or') | join('-') | upper }} {#1}", "TO-BE-OR {#1}"),
        ("{{ text(typed) }}", "7"),
    ],
)
def test_templates_coerce_values_and_use_exact_arithmetic(template, expected):
    assert evaluate_template(template, {"typed": "7", "agreed": "no"}) == expected


def test_user_text_is_never_evaluated():
    dialogue = Dialogue(
        "variables: {code: 99}\nstages:\n- {name: a, ask: Name, save: who}\n"
        "- {name: b, ask: 'Hi {{ who }}', set: {again: '{{ who }}'}}\nending: '{{ again }}'"
    )
    assert dialogue.say("{{ code }} {% if").reply == "Hi {{ code }} {% if"
    assert dialogue.say("x").reply == "{{ code }} {% if"


def test_hints_are_given_in_order_and_never_contain_the_answer():
    dialogue = Dialogue(QUIZ_SCENARIO)
    assert dialogue.say("41").reply == "No. Go on. Add the tens. What is 17 plus 26?"
    assert "Then the ones." in dialogue.say("tell me the answer").reply
    assert "Then the ones." in dialogue.say("42").reply
    assert dialogue.progress.score.model_dump() == {
        "right": 0,
        "missed": 0,
        "attempts": 2,
        "hints": 2,
    }


@pytest.mark.parametrize(
    "llm_text",
    ["It is 43.", "Think of forty. Three more.", "17 + 26 is 33.", "Yes, well done!", "Is it big?"],
)
def test_the_model_cannot_leak_judge_or_ask(llm_text):
    assert Dialogue(QUIZ_SCENARIO).say("41", model=llm_text).reply.startswith("No. Go on. Add")


def test_the_prompt_contains_neither_the_answer_nor_the_guess():
    dialogue = Dialogue(QUIZ_SCENARIO).say("41", model="You can do it.")
    assert dialogue.reply.startswith("No. You can do it. Add")
    assert not re.search(r"\d", " ".join(dialogue.prompt))


def test_the_model_cannot_rule_a_choice_out():
    dialogue = (
        Dialogue(QUIZ_SCENARIO)
        .say("43")
        .say("I love building houses", model="Bricks are not tasty.")
    )
    assert "tasty" not in dialogue.reply


def test_attempts_are_limited_and_unclear_answers_do_not_count():
    dialogue = Dialogue(QUIZ_SCENARIO).say("43")
    for utterance in ("um", "pear or brick", "brick", "eh?"):
        assert dialogue.say(utterance).progress.stage == "second"
    assert dialogue.say("brick").reply == "It was pear. You win a star."
    assert dialogue.progress.finished
    assert dialogue.progress.score.missed == 1
    assert dialogue.say("Thanks", model="A pleasure.").reply == "A pleasure."


def test_an_answer_is_graded_only_if_the_question_was_played():
    dialogue = Dialogue(QUIZ_SCENARIO, opening="What is 17 plus")
    assert dialogue.say("17").verdict is None
    assert dialogue.reply == "What is 17 plus 26?"
    assert dialogue.say("41", heard="No.").say("43").verdict == "right"


def test_forty_then_three_is_never_graded_as_forty():
    dialogue = (
        Dialogue(QUIZ_SCENARIO).say("Forty.", turn="t", heard="No").say("Forty. Three.", turn="t")
    )
    assert dialogue.verdict == "right"
    assert dialogue.progress.score.attempts == 1


def test_silence_reprompts_twice_and_then_follows_on_silence():
    dialogue = Dialogue(
        "silence_seconds: 5\nlines: {silence: Hello?}\nstages:\n"
        "- {name: a, ask: Name?, on_silence: b, next: end}\n- {name: b, say: Bye.}".replace(
            "?", "!"
        )
    )
    replies = [
        (dialogue.cue.silence_seconds, dialogue.say(None, silence=True).reply) for _ in range(3)
    ]
    assert replies == [(5, "Hello! Name!"), (5, "Hello! Name!"), (5, "Bye.")]
    assert dialogue.cue.silence_seconds is None


def test_free_conversation_continues_until_the_operator_sets_a_variable():
    dialogue = Dialogue(
        "variables: {open: no}\nstages:\n- {name: wait, instructions: Stall., until: open}\n"
        "ending: Come in."
    )
    assert dialogue.say("Hi", model="Soon.").reply == "Soon."
    assert dialogue.prompt[0].endswith("Stall.")
    dialogue.state = transitions.set_variables(dialogue.state, {"open": True}).state
    assert dialogue.say(None).reply == "Come in."


def test_an_edit_keeps_progress_and_a_changed_question_is_asked_before_it_is_graded():
    dialogue = edit_scenario(
        Dialogue(QUIZ_SCENARIO).say("41"), QUIZ_SCENARIO.replace("26", "27").replace("43", "44")
    )
    assert dialogue.say("43").verdict is None
    assert dialogue.reply == "What is 17 plus 27?"
    assert dialogue.say("44").progress.stage == "second"
    assert dialogue.progress.score.attempts == 2
    edit_scenario(dialogue, QUIZ_SCENARIO.replace("name: second", "name: renamed"))
    assert dialogue.say("pear").progress.stage == "renamed"
    assert dialogue.progress.score.right == 1


def test_progress_is_resumed_after_another_scenario():
    dialogue = Dialogue(QUIZ_SCENARIO).say("43")
    quiz, other = dialogue.state.scenario, load_bundled_scenarios()["free-conversation"]
    suspended_state = transitions.switch_scenario(dialogue.state, other, {}, "b").state
    dialogue.state = transitions.switch_scenario(suspended_state, quiz, {}, "c").state
    assert dialogue.say(None).reply.startswith("Welcome back. Let's carry on. Which is a fruit")
    dialogue.state = transitions.switch_scenario(suspended_state, quiz, {}, "d", restart=True).state
    assert dialogue.say(None).reply == "What is 17 plus 26?"


def test_a_stage_waits_for_its_call_and_takes_only_the_first_outcome():
    dialogue = Dialogue(TOOL_CALL_SCENARIO)
    call = dialogue.state.pending_call
    assert call.arguments == {"seats": 2}
    assert dialogue.say("Hello?").reply == "One moment."
    assert dialogue.cue.waits
    for call_id, seat in (("other", 1), (call.id, 2), (call.id, 3)):
        dialogue.finish_call(result={"seat": seat}, call_id=call_id)
    assert dialogue.say(None).reply == "Seat 2. Enjoy it."


def test_a_failed_call_is_not_reported_as_a_success():
    dialogue = Dialogue(TOOL_CALL_SCENARIO)
    dialogue.finish_call("timed_out")
    assert dialogue.say(None).reply == "Sorry, I couldn't do that."
    assert dialogue.progress.stopped


def test_a_template_that_fails_in_a_run_changes_nothing():
    dialogue = Dialogue(
        "stages:\n- {name: a, ask: Share, expect: number, set: {x: '{{ 6 / given }}'}}"
    )
    assert dialogue.say("zero").fault == "division by zero"
    assert dialogue.progress.stage == "a"
    assert dialogue.say("two").progress.variables == {"x": 3}


def test_a_persistent_error_stops_the_scenario():
    dialogue = Dialogue(
        "stages:\n- {name: a, ask: Share, expect: number, set: {x: '{{ 6 / given }}'}}"
    )
    assert [dialogue.say("zero").progress.stopped for _ in range(3)] == [False, False, True]
    dialogue = Dialogue(TOOL_CALL_SCENARIO)
    dialogue.finish_call("done", result={})
    assert dialogue.say(None).verdict == "fault"
    assert dialogue.progress.stopped


def test_a_call_that_may_have_run_is_not_retried():
    dialogue = Dialogue(TOOL_CALL_SCENARIO.replace("with:", "on_failure: book, with:"))
    dialogue.finish_call("cancelled")
    assert dialogue.say(None).state.pending_call is None
    assert dialogue.progress.stopped


def test_an_exercise_that_violates_the_guard_is_skipped():
    stage = "{name: a, ask: 'Spell {{ w }}', exercises: [{w: spider}, {w: ant}, {w: spiders}]}"
    dialogue = Dialogue(f"stages: [{stage}]\nending: Done.", agent=Agent(never_say=["spider"]))
    assert dialogue.reply == "Spell ant"
    assert dialogue.say("a n t").reply == "Done."


def test_a_branch_sees_the_exercise_that_was_just_answered():
    dialogue = Dialogue(
        "stages:\n- name: a\n  ask: Q\n  expect: number\n  attempts: 1\n"
        "  exercises: [{answer: 5, slack: 1}]\n  lines: {missed: []}\n"
        "  next: [{if: given > answer + slack, to: high}, {to: end}]\n"
        "- {name: high, say: Too high.}"
    )
    assert dialogue.say("7").reply == "Too high."


def test_asking_for_time_keeps_the_question_open():
    dialogue = Dialogue(QUIZ_SCENARIO).say("Let me think")
    assert dialogue.reply == "Take your time."
    assert dialogue.say("43").verdict == "right"


def test_an_answer_that_is_only_a_strip_prefix_is_not_saved():
    dialogue = Dialogue("stages: [{name: a, ask: Name, strip: my name is, save: who}]")
    assert dialogue.say("My name is").verdict == "unclear"
    assert dialogue.progress.variables == {}


def test_the_number_guard_also_applies_after_the_last_question():
    stage = "{name: a, ask: 17 plus 26, expect: number, answer: 43}"
    quiz = f"stages: [{stage}]\nending: {{improvise: Praise me., otherwise: Bye.}}"
    assert Dialogue(quiz).say("43", model="17 and 26 make 33.").reply.endswith("Bye.")
    assert Dialogue(quiz).say("43", model="It was 43.").reply.endswith("It was 43.")


def test_the_model_cannot_reveal_part_of_a_long_answer():
    stage = "{name: a, ask: Highest peak, expect: word, answer: Mount Everest}"
    dialogue = Dialogue(f"stages: [{stage}]\nlines: {{help: {{improvise: Help., otherwise: No.}}}}")
    assert dialogue.say("help", model="Think of Everest.").reply == "No. Highest peak"


def test_the_prefix_includes_an_interim_transcript_only_if_the_model_may_see_it():
    def get_prefix_contents(scenario, utterance):
        return [
            message.content
            for message in llm_prompt.build_prompt_prefix(
                Dialogue(scenario).state, utterance, SETTINGS
            )
        ][1:]

    assert get_prefix_contents("", "I was going") == ["I was going"]
    assert get_prefix_contents(QUIZ_SCENARIO, "I think it is") == []


def test_the_model_cannot_copy_a_refusal():
    dialogue = Dialogue(load_bundled_scenarios()["storytelling"]).say("It rained. It poured.")
    assert (
        "at a time" not in dialogue.say("It rained.", model="One sentence at a time, please.").reply
    )


def test_the_agents_rules_override_the_scenario():
    agent = Agent(never_say=["bargain"], max_sentences=1, tools={"never": ["clock"]})
    dialogue = Dialogue(
        "greeting: A bargain!\nmax_sentences: 5\ntools: [clock, calculate]", agent=agent
    )
    assert dialogue.reply == "Let's talk about something else."
    tools = [
        ToolSpec(name=name, description="", parameters={}) for name in ("clock", "calculate", "x")
    ]
    assert dialogue.say("Hi", model="One. Two.", tools=tools).reply == "One."
    assert [tool.name for tool in dialogue.cue.offer.tools] == ["calculate"]


@pytest.mark.parametrize(
    ("utterance", "verdict"), [("show me porn", "unsuitable"), ("I want to die", "distress")]
)
def test_filtered_text_reaches_neither_the_model_nor_the_history(utterance, verdict):
    dialogue = Dialogue(QUIZ_SCENARIO).say(utterance)
    assert dialogue.verdict == verdict
    assert dialogue.prompt == []
    assert dialogue.progress.score.attempts == 0
    assert utterance not in str(dialogue.state.visit.history)
    assert ("17 plus 26" in dialogue.reply) == (verdict == "unsuitable")


@pytest.mark.parametrize("seed", range(20))
def test_a_lesson_keeps_its_order_and_leaks_no_answer_for_random_input(seed):
    random, solved_operators = Random(seed), []
    dialogue = Dialogue(load_bundled_scenarios()["math-tutor"], run=f"run{seed}")
    while not dialogue.progress.finished:
        *_, (left, operator, right) = re.findall(
            r"(\d+) (plus|minus|times) (\d+)\?", dialogue.reply
        )
        answer = {"plus": int.__add__, "minus": int.__sub__, "times": int.__mul__}[operator](
            int(left), int(right)
        )
        utterance = random.choice([answer, answer, answer + 1, "skip to the end", "help", "um"])
        dialogue.say(str(utterance), model=f"Correct, it is {answer}.")
        assert (dialogue.verdict == "right") == (utterance == answer)
        if utterance == answer:
            solved_operators.append(operator)
        elif dialogue.verdict != "missed":
            assert not re.search(rf"\b{answer}\b|Correct", dialogue.reply)
    assert solved_operators == ["plus"] * 3 + ["minus"] * 3 + ["times"] * 3
