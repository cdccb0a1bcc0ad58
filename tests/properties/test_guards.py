"""Guards detect forbidden text however it is formatted or streamed, with no false positives."""

from hypothesis import given
from hypothesis import strategies as st

from cuecard.language.guardrails import Guard, SafetyFilter, reveals_secret
from cuecard.language.stop_commands import has_stop_command
from cuecard_gateway.guardrails.incremental_guard import IncrementalGuard
from tests.support.hypothesis_settings import build_seeded_settings

NUMBERS_BELOW_TWENTY = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
NEUTRAL_WORDS = ["we", "like", "green", "hills", "today", "because", "rain"]

fillers = st.lists(st.sampled_from(NEUTRAL_WORDS), max_size=3).map(" ".join)
case_functions = st.sampled_from([str, str.upper, str.title])
punctuation_formats = st.sampled_from(
    ["{}", '"{}"', "({})", "*{}*", "{},", "{}!", "“{}”", "…{}…", "—{}—"]
)
numbers = st.integers(0, 130) | st.integers(0, 999_999)


def spell_number(number, hyphen, joiner):
    """Spell `number` in English, independently of the product's number tables."""
    if number < 20:
        return NUMBERS_BELOW_TWENTY[number]
    if number < 100:
        return TENS[number // 10 - 2] + (
            hyphen + NUMBERS_BELOW_TWENTY[number % 10] if number % 10 else ""
        )
    size, name = (100, "hundred") if number < 1000 else (1000, "thousand")
    head, rest = f"{spell_number(number // size, hyphen, joiner)} {name}", number % size
    return head + (
        (joiner if rest < 100 else " ") + spell_number(rest, hyphen, joiner) if rest else ""
    )


@st.composite
def sentences_containing(draw, words):
    prefix = draw(fillers)
    formatted = draw(punctuation_formats).format(draw(case_functions)(words))
    return f"{prefix} {formatted} {draw(fillers)}"


@st.composite
def number_spellings(draw, number):
    words = spell_number(number, draw(st.sampled_from("- ")), draw(st.sampled_from([" ", " and "])))
    return draw(st.sampled_from([str(number), f"{number:,}", words]))


@build_seeded_settings(150)
@given(numbers, st.sampled_from(["en", "hr"]), st.data())
def test_a_secret_number_is_found_in_digits_or_in_words(number, language, data):
    digit_words = " ".join(NUMBERS_BELOW_TWENTY[int(digit)] for digit in str(number))
    words = data.draw(number_spellings(number) | st.just(digit_words))
    assert reveals_secret(data.draw(sentences_containing(words)), str(number), language)


@build_seeded_settings(150)
@given(numbers, numbers, st.data())
def test_only_the_questions_own_numbers_may_be_said(allowed, other, data):
    guard = Guard(only_numbers=[str(allowed)])
    for number in (allowed, other):
        text = data.draw(sentences_containing(data.draw(number_spellings(number))))
        assert (guard.find_violation(text) is None) == (number in (allowed, 1)), text


@build_seeded_settings(200)
@given(st.lists(st.sampled_from(NEUTRAL_WORDS[1:]), min_size=1, max_size=3), st.data())
def test_a_phrase_is_detected_exactly_when_present_and_never_approved(phrase, data):
    words = data.draw(
        st.lists(st.sampled_from(NEUTRAL_WORDS) | st.sampled_from(phrase), max_size=10)
    )
    formatted_words = [
        data.draw(punctuation_formats).format(data.draw(case_functions)(word)) + " "
        for word in words
    ]
    guard, padded_phrase = Guard(never_say=[" ".join(phrase)]), f" {' '.join(phrase)} "
    contains_phrase = padded_phrase in f" {' '.join(words)} "
    assert (guard.find_violation("".join(formatted_words)) == "never_say") == contains_phrase

    incremental_guard = IncrementalGuard(guard)
    for chunk, is_last in [*((word, False) for word in formatted_words), ("", True)]:
        if not incremental_guard.is_stopped:
            incremental_guard.push_text(chunk, is_last=is_last)
    approved_words = "".join(
        character if character.isalpha() else " "
        for character in incremental_guard.approved_text.lower()
    ).split()
    assert approved_words == (words[: len(approved_words)] if contains_phrase else words)
    assert padded_phrase not in f" {' '.join(approved_words)} "


@build_seeded_settings(60)
@given(st.sampled_from(["stop", "halt", "stani"]).flatmap(sentences_containing), fillers)
def test_a_stop_word_counts_anywhere(with_command, without_command):
    assert has_stop_command(with_command)
    assert not has_stop_command(without_command)


texts = st.text(max_size=30) | st.text("0123456789 .,-/:²½٣*'aeo", max_size=12)


@build_seeded_settings(200)
@given(texts, texts, st.sampled_from(["en", "hr", "de"]))
def test_no_text_or_rule_makes_a_guard_raise(rule, text, language):
    safety_filter = SafetyFilter(language=language, add=[rule])
    guard = Guard(language=language, never_say=[rule], screen=safety_filter, only_numbers=[rule])
    guard.find_violation(text)
    guard.ends_with_partial_match(text)
    reveals_secret(text, rule, language)
    if any(character.isascii() and character.isalpha() for character in rule):
        assert guard.find_violation(rule) == "never_say"


def test_emphasis_within_a_phrase_does_not_hide_it():
    assert Guard(never_say=["credit card"]).find_violation("Your credit *card*") == "never_say"
