"""Tests which utterances confirm or deny a recognized user's identity."""

import pytest

from cuecard.messages.users import Profile
from cuecard_prompt.conversation.state import UserSnapshot
from tests.support.dialogue import Dialogue

UTTERANCES_BY_STATUS = {
    "confirmed": [
        "Yes",
        "Yeah!",
        "Yes, it's me.",
        "Um, yes it is",
        "That's me",
        "I'm Ana",
        "Yes, I am.",
    ],
    "denied": ["No", "Nope, I'm Bo", "I'm not Ana", "That's not me"],
    "unconfirmed": [
        *("Okay, what is this place?", "Is that right?", "Sure, tell me a joke", "Yes, I'm Bob"),
        *("Yeah I'm her brother", "Right, who is Ana?", "Yes?", "Yes, but", "Yes, wait"),
    ],
}


@pytest.mark.parametrize(
    ("utterance", "status"),
    [
        (utterance, status)
        for status in UTTERANCES_BY_STATUS
        for utterance in UTTERANCES_BY_STATUS[status]
    ],
)
def test_only_a_plain_yes_confirms(utterance, status):
    dialogue, profile = Dialogue(""), Profile(name="Ana")
    ana = UserSnapshot(user="ana", generation="g", profile=profile, summary="", standing="asked")
    dialogue.state.visit.person = ana
    assert dialogue.say(utterance).state.person.standing == status
