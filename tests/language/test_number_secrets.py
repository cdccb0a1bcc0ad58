"""The guard recognizes each form of a number that the answer parser accepts."""

import pytest

from cuecard.language.guardrails import reveals_secret


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (secret, text)
        for secret, texts in {
            "0.75": "three quarters|3 over 4|¾|75%|seventy-five percent|three out of four",
            "0.5": "a half|half|½",
            "1/3": "a third|one third",
            "2.5": "2½|two and a half|2 1/2",
            "1.75": "one and three quarters",
            "12.5": "twelve and a half percent",
            "3.5": "three pounds fifty|three pounds and fifty pence",
            "3.05": "three point oh five",
            "3000000": "3 million",
            "2500000": "2.5 million|two point five million|two and a half million",
            "5000": "5k|five grand",
            "12": "a dozen",
            "6": "half a dozen",
            "7741": "double seven four one",
            "1966": "nineteen sixty-six",
            "-7": "seven below zero",
            "3": "three quarters",
        }.items()
        for text in texts.split("|")
    ],
)
def test_a_secret_number_is_found_in_any_form(secret, text):
    assert reveals_secret(f"Well, it is {text}, I think.", secret, "en")


@pytest.mark.parametrize(("secret", "text"), [("0.75", "tri četvrtine"), ("2.5", "dva i pol")])
def test_a_secret_fraction_is_found_in_croatian(secret, text):
    assert reveals_secret(text, secret, "hr")


@pytest.mark.parametrize(
    ("secret", "text"), [("1", "Add the tens first."), ("2", "Wait a second.")]
)
def test_a_common_ordinal_reveals_nothing(secret, text):
    assert not reveals_secret(text, secret, "en")
