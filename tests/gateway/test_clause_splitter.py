"""Clause splitting and normalization of streamed text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuecard_gateway.text.clause_splitter import (
    MAX_CLAUSE_CHARACTERS,
    SENTENCE_WORD_LIMITS,
    ClauseSplitter,
)
from cuecard_gateway.text.normalizer import normalize_caption


def split_tokens(tokens):
    splitter = ClauseSplitter()
    clauses = [clause for token in tokens for clause in splitter.push_text(token)]
    return [*clauses, *splitter.flush()]


@pytest.mark.parametrize(
    "clauses",
    [
        ["Hello,", " how are you?"],
        ["The capital of", " France is Paris.", " It is large."],
        ["That costs $3.50 today", " only."],
        ["It is 1,000.", " Yes."],
        ["Please ask Dr. Smith", " now."],
        ["At 10:30 a.m. sharp", " today."],
        ["So 3 * 4 is", " 12."],
        ["Try these:", "\n1. Apples", "\n2. Pears"],
        ["你好。", "再见。"],
    ],
)
def test_the_first_clause_is_short_and_no_number_or_title_is_split(clauses):
    assert split_tokens("".join(clauses)) == clauses


@given(st.lists(st.text("ab1 .,!\n*", max_size=60), max_size=30))
def test_clauses_concatenate_to_the_input_and_have_a_bounded_length(tokens):
    clauses = split_tokens(tokens)
    assert "".join(clauses) == "".join(tokens)
    assert all(0 < len(clause) <= MAX_CLAUSE_CHARACTERS for clause in clauses)


@pytest.mark.parametrize(
    ("llm_output", "expected_caption"),
    [
        ("That is **very, very** good 😀!", "That is very, very good !"),
        ("# Plan\n- eat\n- _sleep_", "Plan eat sleep"),
        ("See [the big city map](https://example.com/a_b) now.", "See the big city map now."),
        ("So 3 * 4 is `12`, and 2*3 is 6.", "So 3 × 4 is 12, and 2 × 3 is 6."),  # noqa: RUF001
        ("Use [[raw]] snake_case.", "Use raw snake_case."),
        ("Then 7 - 2 is 5.", "Then 7 - 2 is 5."),
        ("Is 3 < 5, or a<b and c>d?", "Is 3 < 5, or a<b and c>d?"),
        ('Say <span class="a b">salt &amp; pepper</span>.', "Say salt & pepper."),
        (r"So $\frac{x + 1}{2} \le 10^{3}$ holds.", "So (x + 1)/2 ≤ 10^3 holds."),
        ("Pay $5, or $6 later.", "Pay $5, or $6 later."),
        ("Fill in 7 + __ = 9.", "Fill in 7 + __ = 9."),
        (f"<think>{'They want a fact. ' * 40}</think>Cats purr.", "Cats purr."),
        ("Cats purr. <think>Never closed. Not spoken.", "Cats purr."),
    ],
)
def test_markup_is_stripped_for_any_tokenization(llm_output, expected_caption):
    for tokens in (llm_output, re.findall(r"\s*\S+", llm_output), [llm_output]):
        assert "".join(map(normalize_caption, split_tokens(tokens))) == expected_caption


def split_eagerly(tokens, phrases=()):
    """Split at every opportunity, as the pacer does when playback has no audio left."""
    splitter, clauses = ClauseSplitter(SENTENCE_WORD_LIMITS), []
    splitter.protect_phrases(phrases)
    for token in tokens:
        clauses += [*splitter.push_text(token), *splitter.split_early(0)]
    return [*clauses, *splitter.flush()]


@pytest.mark.parametrize(
    "expression",
    [
        "5 km", "Henry VIII", "World War II", "Jan. 5", "March 3rd, 2026", "5th of May 1990",
        "Mon - Fri", "9 am - 5 pm", "No. 5", "100 sq. ft. each", "USD 20", "Sgt. Pepper",
        "07700 900 123", "x + y = 3", "$2 + x$", "$1, 2, 3$", r"\(a, b\)", "$a and b$",
        r"\text{two red apples}", '<a href="x y" id=z>link', "example.org/a?b=1",
        "9 in total", "9 x 3", "a 10 km walk",
    ],
)  # fmt: skip
@pytest.mark.parametrize("prefix", ["", "So ", "It is ", "Well it is "])
def test_no_split_is_inside_an_expression(expression, prefix):
    text = f"{prefix}{expression} and so on."
    for tokens in (text, re.findall(r"\s*\S+", text)):
        for clauses in (split_eagerly(tokens), split_tokens(tokens)):
            assert any(expression in clause for clause in clauses), clauses


@pytest.mark.parametrize(
    ("text", "expected_clause"),
    [
        ("We like cats a", "We like cats"),
        ("It is May a", "It is May"),
        ("I met Henry t", "I met Henry"),
        ("No. T", "No."),
        ("It costs $5. T", "It costs $5."),
    ],
)
def test_ordinary_text_is_released_once_the_next_word_starts(text, expected_clause):
    assert list(ClauseSplitter().push_text(text)) == [expected_clause]


def test_a_phrase_with_a_pronunciation_is_not_split():
    text = "Go to Magdalen College today."
    assert not any("Magdalen College" in clause for clause in split_tokens(text))
    for words in (text, f"Now {text}"):
        clauses = split_eagerly(words, ["magdalen college"])
        assert any("Magdalen College" in clause for clause in clauses)
