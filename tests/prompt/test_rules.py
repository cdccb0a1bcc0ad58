import threading

import pytest

from cuecard.errors import InvalidArgumentError
from cuecard.messages.cues import Trigger
from cuecard.messages.speech_events import Utterance
from cuecard.schema.yaml_loader import DocumentError
from cuecard_cli.commands.scenario import offline
from cuecard_prompt.conversation.effects import DispatchCall
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.validation import validate_agent
from tests.support.dialogue import SETTINGS, Dialogue, load_interpreter, parse_test_scenario

RULES = """
whenever:
  - examples: [I want to talk to a person, please fetch a librarian]
    call: {tool: page_staff, with: {kiosk: "{{ device }}", request: "{{ said }}"}}
    say: "{{ result.name }} is on the way."
  - examples: [where are the toilets, show me a map]
    counterexamples: [show me a map of France]
    say: Here is the floor plan.
  - examples: [I want to leave now, that is all for today]
    heard: ciao
    say: As you wish.
    to: end
ending: Goodbye.
"""
QUIZ = f"""{RULES}
stages:
  - {{name: sum, ask: What is 17 plus 26?, expect: number, answer: 43}}
  - {{name: job, ask: Who works here?, choices: [a librarian, a pilot], answer: a librarian}}
  - {{name: story, ask: What happens next?, count: 9}}
"""
CLOCK_RULE = {"examples": ["what time is it"], "call": {"tool": "clock"}, "say": "{{ result }}."}


def start_at_story():
    return Dialogue(QUIZ).say("43").say("a librarian")


def test_a_rule_replies_and_asks_the_open_question_again():
    dialogue = Dialogue(QUIZ).say("Which way is the restroom?")
    assert dialogue.reply == "Here is the floor plan. What is 17 plus 26?"
    assert (dialogue.intent.tier, dialogue.intent.source) == ("embedding", "where are the toilets")
    assert 0.4 < dialogue.intent.score < 1
    assert dialogue.progress.score.attempts == 0
    assert dialogue.say("43").verdict == "right"


@pytest.mark.parametrize(("text", "tier"), [("ciao", "phrase"), ("I'd like to leave", "embedding")])
def test_a_rule_moves_to_a_stage_until_the_run_has_ended(text, tier):
    dialogue = Dialogue(QUIZ).say(text)
    assert (dialogue.reply, dialogue.intent.tier) == ("As you wish. Goodbye.", tier)
    assert dialogue.progress.stopped
    assert dialogue.say(text, model="Bye.").reply == "Bye."


def test_a_rule_calls_a_tool_once_and_speaks_its_result():
    dialogue, text = Dialogue(QUIZ), "Could you get a librarian for me?"
    dialogue.state.session.device = "lobby"
    assert dialogue.say(text).reply == "One moment."
    (call,) = (effect.call for effect in dialogue.effects if isinstance(effect, DispatchCall))
    assert call.arguments == {"kiosk": "lobby", "request": text}
    dialogue.finish_call(result={"name": "Ann"}).say(None)
    assert dialogue.reply == "Ann is on the way. What is 17 plus 26?"
    assert not dialogue.cue.waits


def test_a_repeated_request_does_not_repeat_the_pending_call():
    dialogue = Dialogue(QUIZ).say("please fetch a librarian")
    call = dialogue.state.pending_call
    assert dialogue.say("please fetch a librarian").reply == "One moment."
    assert dialogue.state.pending_call == call


def test_a_rules_call_outlives_its_stage():
    dialogue = Dialogue(QUIZ).say("please fetch a librarian").say("43")
    dialogue.finish_call(result={"name": "Ann"}).say(None)
    assert dialogue.reply == "Ann is on the way. Who works here?"


@pytest.mark.parametrize(("status", "reply"), [("failed", "couldn't"), ("done", "gone wrong")])
def test_a_failed_call_or_an_unusable_result_does_not_end_the_run(status, reply):
    dialogue = Dialogue(QUIZ).say("please fetch a librarian").finish_call(status).say(None)
    assert reply in dialogue.reply
    assert not dialogue.state.is_waiting
    assert dialogue.say("43").verdict == "right"


def test_a_turn_that_is_cued_again_withdraws_its_call():
    dialogue = Dialogue(QUIZ).say("please fetch a librarian", turn="t")
    dialogue.say("please fetch a librarian, no, never mind", turn="t")
    assert dialogue.state.pending_call is None


def test_a_tools_result_cannot_reveal_the_answer():
    dialogue = Dialogue(QUIZ, agent=Agent(whenever=[CLOCK_RULE])).say("What time is it?")
    assert dialogue.finish_call(result=43).say(None).reply == "Have a try. What is 17 plus 26?"


def test_the_llm_words_the_result_of_a_rule_without_a_line():
    dialogue = Dialogue("whenever: [{examples: what time is it, call: {tool: clock}}]")
    dialogue.say("What's the time?").finish_call(result="noon").say(None)
    assert "noon" in dialogue.prompt[-1]


@pytest.mark.parametrize(
    "text",
    [
        "I don't need a librarian",
        "Don't fetch a librarian",
        "My mother is a librarian",
        "I don't want to leave",
        "I don't need the toilets",
        "Can you show me a map of Spain?",
        "What is the tallest mountain?",
    ],
)
def test_a_negation_a_mention_or_another_topic_fires_no_rule(text):
    assert Dialogue(RULES).say(text).verdict is None


def test_a_request_beside_a_negated_clause_fires():
    dialogue = Dialogue(RULES).say("I don't need a librarian, just show me a map")
    assert dialogue.reply == "Here is the floor plan."


def test_an_answer_is_not_taken_for_a_rule():
    dialogue = start_at_story()
    assert dialogue.progress.score.right == 2
    for text in ("A librarian", "The fox went to fetch a librarian", "They find an old map"):
        assert dialogue.say(text).verdict == "answered"
    assert dialogue.say("Where are the toilets, please?").verdict == "command"


def test_the_agents_rules_apply_unless_the_scenario_overrides_them():
    agent = Agent(whenever=[{"examples": ["what time is it"], "say": "Noon."}])
    own_rule = "whenever: [{examples: what time is it, if: is_busy, say: Later.}]"
    scenario = f"variables: {{is_busy: false}}\n{own_rule}"
    assert Dialogue(scenario, agent=agent).say("What's the time?").reply == "Noon."
    dialogue = Dialogue(scenario, {"is_busy": True}, agent=agent)
    assert dialogue.say("What's the time?").reply == "Later."


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{say: Hello.}", "'heard' or 'examples'"),
        ("{examples: hello}", "'say', 'call' or 'to'"),
        (f"{{examples: {list(range(21))}, say: Hello.}}", "20"),
        ("{examples: hello, say: '{{ nmae }}'}", "nmae"),
        ("{examples: hello, call: {tool: clock, on_failure: nowhere}}", "no stage 'nowhere'"),
    ],
)
def test_an_invalid_rule_is_rejected(rule, message):
    with pytest.raises(InvalidArgumentError, match=message):
        parse_test_scenario(f"whenever: [{rule}]")


def test_an_agents_rule_cannot_name_a_stage():
    with pytest.raises(DocumentError, match="no stage 'sum'"):
        validate_agent(Agent(whenever=[{"heard": "again", "to": "sum"}]), SETTINGS)


def test_check_warns_of_rules_that_cannot_be_told_apart(tmp_path, capsys):
    rule = "  - {examples: [where is the toilet, I need the bathroom], say: Upstairs.}\n"
    (file := tmp_path / "a.yaml").write_text(
        "name: a\ninstructions: Help." + RULES.replace("ending:", f"{rule}ending:")
    )
    offline.check_files([file], as_json=False)
    _, warning = capsys.readouterr().out.splitlines()
    assert "'where are the toilets' and for 'where is the toilet'" in warning


async def test_examples_are_embedded_off_the_event_loop_and_an_utterance_once(monkeypatch):
    state = Dialogue("whenever: [{examples: an example that no cache has, say: Yes.}]").state
    interpreter, embedder = load_interpreter(), load_interpreter()._intent_model.embedder
    threads, session = [], embedder._session

    class RecordingSession:
        def run(self, *arguments):
            threads.append(threading.current_thread())
            return session.run(*arguments)

    monkeypatch.setattr(embedder, "_session", RecordingSession())
    for text in ("an unusual utterance", "a second one", "a second one"):
        trigger = Trigger(turn="t", utterance=Utterance(text=text), at=1)
        await interpreter.interpret_turn_async(state, trigger)
    assert [thread is threading.current_thread() for thread in threads] == [False, False, True]
