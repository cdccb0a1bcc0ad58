"""What `IncrementalGuard` releases, buffers and blocks as text is streamed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuecard.language.guardrails import Guard
from cuecard_gateway.guardrails.incremental_guard import IncrementalGuard


def apply_guard(chunks, **limits):
    guard, released = IncrementalGuard(Guard(**limits)), []
    for chunk_number, chunk in enumerate(chunks, 1):
        if not guard.is_stopped:
            released.append(guard.push_text(chunk, is_last=chunk_number == len(chunks)))
    return released, guard.violation


def test_no_prefix_of_a_forbidden_phrase_is_released():
    chunks = ["Give me", " your credit", " card now."]
    assert apply_guard(chunks, never_say=["credit card"]) == (["Give me", "", ""], "never_say")


def test_a_partial_match_is_released_once_it_fails():
    chunks = ["You get credit", " for that."]
    assert apply_guard(chunks, never_say=["credit card"]) == (
        ["", "You get credit for that."],
        None,
    )


def test_with_a_secret_only_whole_sentences_are_released():
    chunks = ["Good try.", " It is forty", " three."]
    assert apply_guard(chunks, secrets=["43"]) == (["Good try.", "", ""], "secret")


@pytest.mark.parametrize("limit", [{"max_sentences": 1}, {"max_words": 7}])
def test_a_long_reply_stops_at_the_end_of_a_sentence(limit):
    released, violation = apply_guard(
        ["Mr. Fox ran", " far away.", " Then he", " slept well."], **limit
    )
    assert "".join(released) == "Mr. Fox ran far away."
    assert violation is None


def test_a_first_sentence_that_is_too_long_is_blocked():
    assert apply_guard(["One two three", " four."], max_words=3) == (["", ""], "length")


WORDS = ["bad", "word", "forty", "three", "4", "3", "fine", ",", ".", "!"]


@given(st.lists(st.sampled_from(WORDS), max_size=12))
def test_released_text_has_no_violation_for_any_chunking(words):
    limits = {"never_say": ["bad word"], "secrets": ["43"]}
    released, _ = apply_guard([f" {word}" for word in words], **limits)
    assert Guard(**limits).find_violation("".join(released)) is None
