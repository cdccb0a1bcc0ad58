"""Finds the sentences in which speakers say something about themselves."""

from enum import IntEnum

from cuecard.language.answer_parser import is_only_phrase
from cuecard.language.locale import SUPPORTED_LANGUAGES, PhraseCategory, get_locale
from cuecard.language.phrase_matcher import contains_exact_phrase
from cuecard.language.tokenizer import split_words

CONVERSATIONAL_CATEGORIES: tuple[PhraseCategory, ...] = (
    "help",
    "repeat",
    "stalls",
    "agrees",
    "disagrees",
)


class StatementPriority(IntEnum):
    """Ranks how important it is to remember a sentence verbatim."""

    NONE = 0
    FIRST_PERSON = 1
    """The speaker is the subject of a statement, such as "I went to Rome"."""
    ATTRIBUTE = 2
    """The sentence says what the speaker is or has, even inside a question."""


def get_statement_priority(sentence: str) -> StatementPriority:
    """Rank `sentence` in every locale, because stored history does not record its language."""
    priority, words = StatementPriority.NONE, [word.text for word in split_words(sentence)]
    for language in SUPPORTED_LANGUAGES:
        locale = get_locale(language)
        stock_phrases = [
            text
            for category in CONVERSATIONAL_CATEGORIES
            for text in locale.phrases.get(category, ())
        ]
        if is_only_phrase(sentence, stock_phrases, language):
            return StatementPriority.NONE
        if contains_exact_phrase(words, locale.self_attributes):
            priority = StatementPriority.ATTRIBUTE
        elif "?" not in sentence and contains_exact_phrase(words, locale.first_person):
            priority = max(priority, StatementPriority.FIRST_PERSON)
    return priority
