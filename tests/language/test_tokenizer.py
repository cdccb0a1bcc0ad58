"""Tests that sentence splitting agrees with the clause splitter that feeds TTS."""

import pytest

from cuecard.language.tokenizer import count_sentences, split_sentences
from cuecard_gateway.text.clause_splitter import SENTENCE_WORD_LIMITS, ClauseSplitter


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Prof. Lee.", "She knows."],
        ["Mr. J. Smith Jr. is here.", "So am I.", "Hello!"],
        ["It is cats vs. dogs in the U.S. today.", "Who wins?"],
        ["Take bus No. 4 on Jan. 5.", "No.", "Walk."],
        ["Try plan B!", "It came 1st.", "Good."],
    ],
)
def test_an_abbreviation_does_not_end_a_sentence(sentences):
    text, splitter = " ".join(sentences), ClauseSplitter(SENTENCE_WORD_LIMITS)
    assert split_sentences(text) == sentences
    assert count_sentences(text) == len(sentences)
    assert [part.strip() for part in (*splitter.push_text(text), *splitter.flush())] == sentences
