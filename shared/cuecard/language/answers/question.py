"""Analyzes a question once, for every utterance that is parsed as its answer."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from cuecard.language.answer_tagger import AnswerExpectation, Span, get_lexicon
from cuecard.language.answers.choice_matcher import ChoiceMatcher
from cuecard.language.answers.clock_times import remove_period_dots
from cuecard.language.answers.stemmer import stem_word
from cuecard.language.locale import get_locale
from cuecard.language.number_parser import get_number_grammar, tokenize_with_numbers
from cuecard.language.tokenizer import Word, fold_text


class Question:
    """The vocabulary of one question, and what it asks for."""

    def __init__(self, expectation: AnswerExpectation) -> None:
        self.kind = expectation.kind
        self.language = language = expectation.language
        self.choice_names = list(expectation.choices)
        self.locale = locale = get_locale(language)
        self.lexicon = get_lexicon(expectation, with_grammar=True)
        self.choices = ChoiceMatcher(expectation, self.lexicon)
        text = remove_period_dots(expectation.question)
        words = tokenize_with_numbers(text, language)
        self.words = {word.text for word in words}
        self._folded_text = fold_text(text)
        self._padded_text = f" {' '.join(word.text for word in words)} "

        self.is_read_back = self.has_phrase(locale.questions.confirmation)
        self.is_offer = self.has_phrase(locale.questions.offer) and not self.is_read_back
        self.counted_word = self._find_counted_word(words)
        """The word after "how many", or None if the question does not count."""
        symbols = {character for character in text if not character.isalnum()}
        self.units = [unit for unit in locale.units if (self.words | symbols).intersection(unit)]
        self.literal_words = {
            self.counted_word or "",
            *(name for unit in self.units for name in unit),
        }
        """Words that are not read as part of a number, such as "k" for kilometers."""
        self.literal_words -= {
            *locale.numbers.currencies,
            *locale.numbers.cents,
            *locale.numbers.percent,
            *(word for phrase in locale.numbers.below_zero for word in phrase.split()),
        }
        merged = get_number_grammar(language).merge_expressions(words, self.literal_words)
        self.numbers = [
            word for word in merged if word.number is not None and word.form != "ordinal"
        ]

        known_words = [
            *self.words,
            *(word.text for word in self.choices.tokenize_text(text)),
            *(name for unit in self.units for name in unit),
            *(
                implied
                for key, implied_words in locale.implied_words.items()
                if self.has_phrase([key])
                for implied in implied_words
            ),
        ]
        self._stems = {stem_word(word, language) for word in known_words}

    def has_word(self, word: str) -> bool:
        """Return whether the question contains or implies `word`, in any inflection."""
        return stem_word(word, self.language) in self._stems

    def has_phrase(self, phrases: Sequence[str]) -> bool:
        return any(f" {phrase} " in self._padded_text for phrase in phrases)

    def is_accompaniment(self, choice: str) -> bool:
        """Return whether "with" governs `choice` alone, as in "with milk, or black"."""
        return any(
            f"{word} {fold_text(choice)}{mark}" in self._folded_text
            for word in self.locale.questions.accompaniment
            for mark in ",?"
        )

    def is_other_unit(self, word: str) -> bool:
        """Return whether the question counts one unit and `word` is another."""
        counted_units = [unit for unit in self.units if self.counted_word in unit]
        is_unit = any(word in unit for unit in self.units)
        return is_unit and bool(counted_units) and not any(word in unit for unit in counted_units)

    def is_counted_word(self, word: str) -> bool:
        """Return whether `word` is what the question counts, or a unit that it names."""
        stems = {stem_word(text, self.language) for text in (word, self.counted_word or "")}
        return len(stems) == 1 or any(word in unit for unit in self.units)

    def accepts_unit(self, word: str) -> bool:
        """Return whether `word` is a unit of measure, and the question leaves the unit open."""
        questions = self.locale.questions
        is_open = not (self.units or self.counted_word) and not self.has_phrase(
            [*questions.identifier, *questions.rank, *questions.age]
        )
        # A duration is more often about the conversation: "two minutes, please".
        return is_open and any(
            word in unit and not set(unit) & set(self.locale.durations)
            for unit in self.locale.units
        )

    def is_number_label(self, span: Span) -> bool:
        """Return whether `span` is a noun that a number can identify, outside the question."""
        word, locale = span.words[0], self.locale
        is_noun = word in locale.questions.identifier or any(word in unit for unit in locale.units)
        return (
            is_noun
            and span.label == "unknown_word"
            and word not in self.words
            and not self.has_phrase(locale.questions.rank)
        )

    def _find_counted_word(self, words: Sequence[Word]) -> str | None:
        pairs = pairwise([*(word.text for word in words), ""])
        return next(
            (second for first, second in pairs if first in self.locale.questions.count), None
        )


def get_question(expectation: AnswerExpectation) -> Question:
    return _analyze_question(expectation.model_dump_json())


@lru_cache(256)
def _analyze_question(expectation_json: str) -> Question:
    return Question(AnswerExpectation.model_validate_json(expectation_json))
