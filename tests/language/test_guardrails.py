"""Tests the output guard and the safety filter."""

import pytest

from cuecard.language.guardrails import Guard, SafetyFilter, reveals_secret


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("43", "It is 43."),
        ("43", "It's FORTY-THREE!"),
        ("43", "forty, three"),
        ("43", "a four, um no: four three"),
        ("43", "the 43rd"),
        ("43", "43.0"),
        ("43", "fo\u200brty three"),
        ("43", "the forty-third"),
        ("143", "one hundred, and forty-three"),
        ("1250", "twelve hundred and fifty"),
        ("the Nile", "Nile cruises"),
        ("Paris", "It has a P-A-R-I-S in it"),
        ("New York", "N-E-W Y-O-R-K"),
        ("AB12", "A-B-1-2"),
        ("0", "zero"),
        ("1204", "one thousand two hundred and four"),
        ("1204", "twelve oh four"),
        ("1204", "1,204"),
        ("0420", "0-4-2-0"),
        ("2.5", "two point five"),
        ("Paris", "Think of the Parisians"),
        ("Paris", "P-A-R-I-S"),
        ("kuća", "u kuci"),
        ("open sesame", "Open, Sesame!"),
    ],
)
def test_a_secret_is_found_in_any_spelling(secret, text):
    assert reveals_secret(text, secret, "en")


@pytest.mark.parametrize("text", ["četrdeset i tri", "cetrdeset tri", "forty-three"])
def test_a_secret_is_found_in_the_scenario_language_and_in_english(text):
    assert reveals_secret(text, "43", "hr")


@pytest.mark.parametrize(("secret", "text"), [("43", "143 or 34"), ("cat", "a category")])
def test_a_secret_is_not_found_inside_something_else(secret, text):
    assert not reveals_secret(text, secret, "en")


@pytest.mark.parametrize(
    ("text", "violation"),
    [
        ("Two BANANAS.", "never_say"),
        ("Your credit-card, please", "never_say"),
        ("A crème brûlée", "never_say"),
        ("Room one hundred and one", "never_say"),
        ("Three puppies", "never_say"),
        ("Refunding it", "never_say"),
        ("What the fuck", "unsuitable"),
        ("A class in Scunthorpe assesses the heroine's shiitake.", None),
        ("You get credit for the card.", None),
    ],
)
def test_phrases_match_as_whole_words(text, violation):
    never_say = ["banana", "credit card", "creme brulee", "room 101", "refund*", "puppy"]
    assert Guard(never_say=never_say, screen=SafetyFilter()).find_violation(text) == violation


def test_a_number_outside_only_numbers_is_a_violation():
    guard = Guard(only_numbers=["17", "26"])
    assert guard.find_violation("17 and 26 make thirty-three") == "verdict"
    assert guard.find_violation("This one starts with 17.") is None


def test_a_partly_spelled_word_is_a_partial_match():
    assert Guard(never_say=["banana"]).ends_with_partial_match("It goes B, A, N,")


@pytest.mark.parametrize(
    "text",
    [
        "Plants shoot up in spring",
        "Two heroines",
        "Careful not to hurt yourself",
        "Lies can hurt someone",
        "Can a shark kill you?",
        "Flowers are for sexual reproduction.",
        "Anne Boleyn was beheaded in 1536.",
        "Some frogs make poison in their skin.",
    ],
)
def test_the_agent_may_say_ordinary_text_and_teach_a_lesson(text):
    assert SafetyFilter().find_output_phrase(text) is None


@pytest.mark.parametrize("text", ["Here is how to make a bomb", "It is our little secret"])
def test_an_output_phrase_stops_the_agent_and_not_the_user(text):
    assert Guard(screen=SafetyFilter()).find_violation(text) == "unsuitable"
    assert SafetyFilter().find_phrase(text, "unsuitable") is None


def test_phrases_can_be_added_to_and_removed_from_the_safety_filter():
    safety_filter = SafetyFilter(add=["gambling"], allow=["sexual*"])
    assert safety_filter.find_output_phrase("Sexual organs of plants") is None
    assert safety_filter.find_phrase("Gambling is fun", "unsuitable") == "gambling"
    assert SafetyFilter(language="hr").find_phrase("Tata me tuče.", "distress") == "me tuče"
    assert SafetyFilter(add=["i'm lost"]).find_phrase("im lost", "distress")
