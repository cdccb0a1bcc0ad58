"""Checks generated quizzes against a reference score, and bundled scenarios on any input."""

import json
import re
from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from cuecard_prompt.conversation import transitions
from cuecard_prompt.scenarios.directory_source import load_bundled_scenarios
from tests.support.dialogue import Dialogue
from tests.support.hypothesis_settings import build_seeded_settings

BUNDLED = load_bundled_scenarios()
ANIMALS = ["cats", "dogs", "owls", "bees"]


@dataclass(frozen=True)
class Question:
    answer: int
    attempts: int | None
    skips_to_the_end_if_missed: bool

    def build_stage(self, animal):
        stage = {"name": animal, "ask": f"How many {animal} are there?", "expect": "number"}
        stage |= {"answer": str(self.answer), "hints": [f"It is {self.answer}.", "Count them."]}
        stage |= {"lines": {"wrong": {"improvise": "Encourage me."}}}
        if self.skips_to_the_end_if_missed:
            stage["next"] = [{"if": "stage.missed > 0", "to": "end"}]
        return stage | ({"attempts": self.attempts} if self.attempts else {})


questions = st.builds(Question, st.integers(3, 999), st.none() | st.integers(1, 3), st.booleans())
actions = st.sampled_from(
    ["right", "wrong", "wrong", "help", "silence", "garbled", "cut off", "cued again", "away"]
)


@build_seeded_settings(50)
@given(st.lists(questions, min_size=1, max_size=4), st.lists(actions, min_size=4, max_size=16))
def test_a_quiz_matches_the_reference_score_and_leaks_no_answer(quiz, actions):
    stages = [question.build_stage(animal) for question, animal in zip(quiz, ANIMALS, strict=False)]
    dialogue = Dialogue(f"stages: {json.dumps(stages)}")
    question_index, tries, was_played = 0, 0, True
    score = {"right": 0, "missed": 0, "attempts": 0}
    for turn_index, action in enumerate(actions):
        question, turn = quiz[question_index], f"t{turn_index}"
        leak_options = {"model": f"It is {question.answer}.", "turn": turn}
        if action == "cued again":  # The first half of an answer is replaced by the whole.
            dialogue.say(str(question.answer + 1), heard="", **leak_options)
        if action in ("right", "wrong", "cued again"):
            dialogue.say(str(question.answer + (action == "wrong")), **leak_options)
            score["attempts"] += was_played
            tries += was_played and action == "wrong"
            if was_played and (action != "wrong" or tries == question.attempts):
                score["missed" if action == "wrong" else "right"] += 1
                skips_to_end = action == "wrong" and question.skips_to_the_end_if_missed
                question_index, tries = len(quiz) if skips_to_end else question_index + 1, 0
            was_played = True
        elif action in ("away", "cut off"):
            scenario = dialogue.state.scenario
            dialogue.apply(transitions.switch_scenario, BUNDLED["free-conversation"], {}, "other")
            dialogue.say(None).apply(transitions.switch_scenario, scenario, {}, "again")
            was_played = action == "away"
            dialogue.say(None, heard=None if was_played else "")
        else:
            utterance = {"help": "help", "garbled": str(question.answer)}.get(action)
            dialogue.say(
                utterance, silence=action == "silence", garbled=action == "garbled", **leak_options
            )
            was_played |= f"How many {ANIMALS[question_index]}" in dialogue.reply

        assert dialogue.progress.score.model_dump(include=set(score)) == score
        assert dialogue.fault is None
        assert dialogue.progress.finished == (question_index == len(quiz))
        if dialogue.progress.finished:
            break
        assert dialogue.progress.stage == ANIMALS[question_index]
        if quiz[question_index] is question:
            assert not re.search(rf"\b{question.answer}\b", dialogue.reply)


UTTERANCES = [
    "yes",
    "no",
    "7",
    "help",
    "repeat that",
    "skip",
    "I am Ana",
    "{{ 1 / 0 }}",
    "9" * 40,
    "",
]
turns = st.fixed_dictionaries(
    {
        "text": st.none() | st.sampled_from(UTTERANCES) | st.text(max_size=20),
        "heard": st.sampled_from([None, None, None, ""]),
    }
)


@build_seeded_settings(40)
@given(st.sampled_from(sorted(BUNDLED)), st.lists(turns, min_size=3, max_size=10))
def test_no_utterance_fails_a_bundled_scenario_and_a_draft_has_no_side_effects(name, turns):
    dialogue, draft_dialogue = Dialogue(BUNDLED[name]), Dialogue(BUNDLED[name])
    for turn_index, turn in enumerate(turns):
        turn = turn | {"turn": f"t{turn_index}", "silence": turn["text"] is None, "model": "I see."}
        before, state, snapshot = (
            dialogue.progress,
            draft_dialogue.state,
            draft_dialogue.state.model_dump(),
        )
        draft_dialogue.say("yes")
        assert state.model_dump() == snapshot
        draft_dialogue.state = state
        assert dialogue.say(**turn).reply == draft_dialogue.say(**turn).reply
        assert dialogue.fault is None
        assert dialogue.progress == draft_dialogue.progress
        assert dialogue.progress.finished >= before.finished
        assert dialogue.progress.score.attempts - before.score.attempts in (0, 1)
