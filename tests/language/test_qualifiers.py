"""An answer is accepted only if no other word can change its meaning."""

import pytest

from cuecard.language.answer_parser import parse_answer
from cuecard.language.answer_tagger import AnswerExpectation

BOOKING = AnswerExpectation(
    kind="yes_no", language="en", question="Two tickets for Friday. Book them?"
)
PARTY = AnswerExpectation(kind="number", language="en", question="How many people?")
AGE = AnswerExpectation(kind="number", language="en", question="How old are you?")
TOPPING = AnswerExpectation(
    kind="choice",
    language="en",
    question="With milk or sugar?",
    choices={"milk": [], "sugar": []},
)
PURPOSE = AnswerExpectation(
    kind="choice",
    language="en",
    question="What brings you here?",
    choices={"delivery": ["parcel"], "repair": ["broken"]},
)
BOOKING_HR = AnswerExpectation(
    kind="yes_no", language="hr", question="Stol za troje. Je li to točno?"
)
TOPPING_HR = AnswerExpectation(kind="choice", language="hr", choices={"mlijeko": [], "šećer": []})


@pytest.mark.parametrize(
    ("expectation", "text"),
    [
        (BOOKING, "Yes, but make it four"),
        (BOOKING, "Yes, but Friday"),
        (BOOKING, "Yeah, three tickets"),
        (BOOKING, "Sure, if it is cheap"),
        (BOOKING, "Yes, but"),
        (BOOKING_HR, "Da, ali za četvero"),
        (PARTY, "me and two friends"),
        (PARTY, "me and two"),
        (PARTY, "Three, and the baby"),
        (PARTY, "four, maybe more"),
        (PARTY, "two couples"),
        (AGE, "seven months"),
        (TOPPING, "without milk"),
        (TOPPING, "hold the sugar"),
        (TOPPING, "I shouldn't have sugar"),
        (TOPPING, "I don't want milk and sugar"),
        (TOPPING, "milk, I don't want that"),
        (PURPOSE, "It is no longer broken"),
        (PURPOSE, "everything but a delivery"),
        (TOPPING_HR, "ne želim mlijeko"),
        (TOPPING_HR, "nikako mlijeko"),
    ],
)
def test_a_qualified_answer_is_asked_again(expectation, text):
    assert parse_answer(text, expectation).kind in ("unclear", "off_topic")


@pytest.mark.parametrize(
    ("expectation", "text", "expected"),
    [
        (BOOKING, "yes please", "yes"),
        (BOOKING, "Yes, two tickets for Friday", "yes"),
        (BOOKING, "Yes, that would be great, thank you very much", "yes"),
        (BOOKING, "No, I said Saturday", "no"),
        (BOOKING_HR, "Da, za troje, hvala", "yes"),
        (PARTY, "um, I think it's twelve", 12),
        (PARTY, "four people", 4),
        (PARTY, "one person", 1),
        (PARTY, "There are four of us", 4),
        (AGE, "I'm seven years old", 7),
        (TOPPING, "I'll have some milk", "milk"),
        (TOPPING, "milk without ice", "milk"),
        (PURPOSE, "I'm here for a delivery", "delivery"),
        (PURPOSE, "I came to drop off a parcel", "delivery"),
    ],
)
def test_a_natural_answer_is_accepted(expectation, text, expected):
    assert parse_answer(text, expectation) == ("answer", expected)


def test_the_correct_number_beside_an_unknown_word_is_unclear():
    assert parse_answer("12 volts", PARTY, [12]).kind == "unclear"
