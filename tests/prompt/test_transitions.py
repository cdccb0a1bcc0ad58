import pytest

from cuecard_prompt.context.token_estimator import count_tokens
from cuecard_prompt.conversation import transitions
from cuecard_prompt.turns.commit import can_commit
from tests.support.dialogue import SETTINGS, Dialogue, parse_test_scenario

GREETING = "greeting: Welcome."


def test_the_prompt_is_the_agent_layer_then_the_scenario_then_the_played_history():
    dialogue = Dialogue("", {"theme": "dragons"}).say("Hi", heard="Hello, my")
    system, *history = dialogue.say("Wait").prompt
    assert system.startswith("You are a friendly assistant")
    assert system.endswith("\n\nBe plain.\n\ntheme: dragons")
    assert history == ["Hi", "Hello, my—", "Wait"]


def test_a_long_conversation_stays_in_budget_and_mostly_keeps_its_prefix():
    dialogue, previous, prefix_change_count = Dialogue(""), [], 0
    for index in range(300):
        prompt = dialogue.say(f"Tell me about thing {index}.", model="It is a fine thing.").prompt
        assert sum(map(count_tokens, prompt[1:-1])) <= SETTINGS.history_tokens
        prefix_change_count += prompt[: len(previous)] != previous
        previous = prompt
        assert dialogue.state.visit.history[0].role == "user"
    assert 0 < prefix_change_count < 40


@pytest.mark.parametrize("text", ["word " * 4000, "7" * 4000, "語" * 4000])
def test_an_utterance_larger_than_the_budget_keeps_its_end(text):
    prompt = Dialogue("").say(f"{text} the end").prompt
    assert sum(map(count_tokens, prompt)) <= SETTINGS.prompt_tokens
    assert prompt[-1].endswith("the end")


def test_a_commit_counts_once():
    dialogue = Dialogue("").say("Hi")
    assert not can_commit(dialogue.state, dialogue.turn)


def test_a_scenario_change_invalidates_an_older_cue():
    dialogue = Dialogue("")
    turn = dialogue.turn.model_copy(update={"version": dialogue.state.version})
    assert can_commit(dialogue.state, turn)
    assert not can_commit(
        transitions.switch_scenario(dialogue.state, parse_test_scenario(GREETING), {}, "r").state,
        turn,
    )


def test_a_gateway_with_a_stale_epoch_cannot_write():
    dialogue = Dialogue("").say("Hi", model="Hello.")
    stale = dialogue.turn.model_copy(update={"version": dialogue.state.version, "epoch": 0})
    assert not can_commit(dialogue.state, stale)
    assert dialogue.hear("Stale", epoch=0).state.visit.history[-1].text == "Hello."


def test_a_turn_that_is_cued_again_is_not_said_twice():
    dialogue = Dialogue("").say("Hi", turn="t", heard="")
    dialogue.apply(transitions.switch_scenario, parse_test_scenario(GREETING), {}, "r")
    assert dialogue.say("Hi", turn="t").cue.line == "Welcome."
    assert dialogue.prompt[1:] == ["Hi"]


def test_a_turn_that_grows_after_its_commit_keeps_all_its_words():
    dialogue = Dialogue("").say("Forty.", turn="t", heard="That")
    assert dialogue.say("Forty three.", turn="t").prompt[1:] == ["Forty three."]


def test_only_the_user_resets_the_idle_timeout():
    dialogue = Dialogue("").say("My code is 1234")
    for minute in range(1, 12):
        dialogue.say(None, at=60 * minute)
    assert transitions.is_idle(dialogue.state, 60 * 11, SETTINGS)


def test_a_greeting_is_given_once_and_needs_no_model():
    dialogue = Dialogue(GREETING)
    assert dialogue.cue.line == "Welcome."
    assert dialogue.prompt == []
    assert dialogue.say(None).cue.is_empty


def test_a_greeting_that_was_not_played_is_repeated():
    assert Dialogue(GREETING, opening="").say("Hi").cue.line == "Welcome."
    assert Dialogue(GREETING, opening="Wel").say("Hi").cue.line == ""


def test_after_a_greeting_the_roles_still_alternate_from_the_user():
    roles = [message.role for message in Dialogue(GREETING).say("Thanks").cue.messages]
    assert roles == ["system", "user", "assistant", "user"]


def test_garbled_speech_is_asked_for_again():
    dialogue = Dialogue("").say("", garbled=True)
    assert dialogue.reply.endswith("say it again?")
    assert dialogue.prompt == []


def test_a_correction_replaces_the_played_text_and_an_unplayed_reply_is_removed():
    dialogue = Dialogue("").say("Hi", model="One two three")
    assert dialogue.hear("One").state.visit.history[-1].text == "One"
    assert dialogue.hear("").say("Well?").prompt[1:] == ["Hi", "Well?"]


@pytest.mark.parametrize("played_texts", [["One"], ["One two three"], []])
def test_a_correction_that_comes_after_the_next_turn_is_made_in_place(played_texts):
    dialogue = Dialogue("").say("Hi", heard="One two")
    interrupted_reply_id = dialogue.turn.reply
    dialogue.say("Wait", model="Yes?").hear("".join(played_texts), reply=interrupted_reply_id)
    assert [message.text for message in dialogue.state.visit.history] == [
        "Hi",
        *played_texts,
        "Wait",
        "Yes?",
    ]
