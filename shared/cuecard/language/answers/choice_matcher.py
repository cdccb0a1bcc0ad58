"""Finds a question's choices in an utterance: by name, inflection, distinctive word or position."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache

from cuecard.language.answer_tagger import (
    AnswerExpectation,
    AnswerValue,
    Lexicon,
    PhraseTable,
    Span,
    Words,
    build_candidate,
    normalize_words,
    strip_article,
)
from cuecard.language.answers.clock_times import (
    get_time_parser,
    remove_period_dots,
    split_clock_digits,
)
from cuecard.language.answers.stemmer import mask_vowels, stem_word
from cuecard.language.locale import get_locale
from cuecard.language.number_expressions import merge_addends
from cuecard.language.number_parser import get_number_grammar, tokenize_with_numbers
from cuecard.language.tokenizer import Word, fold_text

MIN_COMPOUND_LETTERS = 5
MIN_ROOT_LETTERS = 4
MIN_MISSPELLED_LETTERS = 7
_REVERSING_ROLES = {"negates", "retracts", "exclusions", "qualifies"}
# A word with only these roles can still identify a choice, as "cancel" and "tomorrow" do.
_CONTENT_ROLES = {"additions", "distributives", "other_times", "revocations", "approvals"}


class ChoiceMatcher:
    """Matches the choices of one question, which for `expect: word` are its correct answers."""

    def __init__(self, expectation: AnswerExpectation, lexicon: Lexicon) -> None:
        self._language = language = expectation.language
        self._lexicon = lexicon
        locale = get_locale(language)
        self._infixes = {stem_word(word, language) for word in locale.infixes}
        variants = [
            (remove_period_dots(variant), _get_choice_value(choice, expectation))
            for choice, synonyms in expectation.choices.items()
            for variant in (*locale.synonyms.get(choice.lower(), ()), *synonyms, choice)
        ]
        time_matches = [
            match
            for text, _ in (variants if expectation.kind != "number" else ())
            for match in get_time_parser(language).find_times(
                tokenize_with_numbers(split_clock_digits(text) if ":" in text else text, language)
            )
            if match.time.minutes is not None
        ]
        has_times = any(match.is_explicit for match in time_matches)
        self._times = {match.time for match in time_matches if has_times}
        names = [(self.tokenize_text(text), value) for text, value in variants]
        self.has_numbers = has_times or any(
            word.number is not None for words, _ in names for word in words
        )
        by_name = {_get_texts(words): value for words, value in names}
        stripped = {strip_article(key, language): value for key, value in by_name.items()}
        self._by_name = PhraseTable(stripped | by_name)

        self.tests_inflection = False
        if expectation.kind == "word":
            # "What is the plural of cat?" tests the inflection itself.
            question_stems = set(self._get_stems(self.tokenize_text(expectation.question)))
            names = [name for name in names if not set(self._get_stems(name[0])) <= question_stems]
            self.tests_inflection = len(names) < len(variants)
        single_words = [(words[0].text, value) for words, value in names if len(words) == 1]
        self._by_derivation = _index_unique(
            ((root + suffix,), value)
            for text, value in single_words
            for root in (text, text.rstrip("ey"))
            for suffix in locale.derivational_suffixes
            if len(root) >= MIN_ROOT_LETTERS
        )
        # With `expect: word`, a similar word may be a different answer.
        self._by_consonants = _index_unique(
            ((mask_vowels(text),), value)
            for text, value in single_words
            if expectation.kind == "choice" and len(text) >= MIN_MISSPELLED_LETTERS
        )
        keys = [(key, value) for words, value in names for key in self._list_stem_keys(words)]
        by_position: dict[Words, AnswerValue] = {}
        by_part: dict[Words, AnswerValue] = {}
        if expectation.kind == "choice":
            by_part = self._index_parts(names)
            # With "first floor" among the choices, "the second one" is ambiguous.
            if not any(word.form == "ordinal" for words, _ in names for word in words):
                by_position = self._index_positions(list(expectation.choices))
            by_position |= self._index_extremes(list(expectation.choices))
        self._by_stem = PhraseTable(by_part | _index_unique(keys))
        self._by_position = PhraseTable(by_position)

    def tokenize_text(self, text: str) -> list[Word]:
        """Split `text` into words, with each number or time as one word."""
        words = tokenize_with_numbers(
            split_clock_digits(text) if self._times else text, self._language
        )
        if self._times:
            words = get_time_parser(self._language).replace_times(words, self._times)
        return merge_addends(get_number_grammar(self._language).merge_expressions(words))

    def stem_words(self, words: Sequence[Word]) -> list[Word]:
        stems = self._get_stems(words)
        return [Word(stem, word.clause) for word, stem in zip(words, stems, strict=True)]

    def match_choice(self, words: Sequence[Word], stems: Sequence[Word], index: int) -> Span | None:
        """Return the longest choice at `index`. `stems` is the result of `stem_words(words)`."""
        matches = (
            self._by_name.find_longest(words, index),
            self._match_compound(words, index),
            self._by_stem.find_longest(stems, index, self._infixes),
            self._match_variant(words[index].text),
            by_position := self._by_position.find_longest(words, index),
        )
        match = max(filter(None, matches), key=lambda match: match[0], default=None)
        if match is None:
            return None
        return build_candidate(words, index, *match)._replace(
            is_tentative=match is by_position, may_continue=words[index].form == "digits"
        )

    def is_whole_name(self, span: Span) -> bool:
        """Return whether `span` is a whole choice, and not the end of one, as "verb" may be."""
        name = "".join(span.words)
        is_suffix = any(
            key[0] != name and key[0].endswith(name) for key in self._by_name.entries if key
        )
        return span.words in self._by_name.entries and not (span.is_tentative or is_suffix)

    def is_derived_form(self, span: Span) -> bool:
        """Return whether `span` is another part of speech than its choice, as "evaporated" is."""
        word, name = " ".join(span.words), fold_text(str(span.value))
        is_inflected = word in get_locale(self._language).irregular_forms or name.startswith(word)
        is_plural = word.startswith(name[:-1]) and word.endswith("s")
        return isinstance(span.value, str) and not (
            is_inflected or is_plural or word in name or self.is_whole_name(span)
        )

    def _match_variant(self, word: str) -> tuple[int, AnswerValue] | None:
        """Match a derivation, such as "smallest", or a long choice with misspelled vowels."""
        value = self._by_derivation.get((word,)) or self._by_consonants.get((mask_vowels(word),))
        return None if value is None else (1, value)

    def _index_extremes(self, choices: list[str]) -> dict[Words, AnswerValue]:
        """Index "earliest" and "latest", if each choice is only a time with its am or pm."""
        minutes_by_key = {time.format_key(): time.get_minutes_of_day() for time in self._times}
        minutes = {
            choice: minutes_by_key.get(
                " ".join(_get_texts(self.tokenize_text(remove_period_dots(choice))))
            )
            for choice in choices
        }
        if not minutes or None in minutes.values():
            return {}
        first, *_, last = sorted(choices * 2, key=lambda choice: minutes[choice] or 0)
        times = get_locale(self._language).times
        extremes = dict.fromkeys(times.earliest, first) | dict.fromkeys(times.latest, last)
        return {(word,): choice for word, choice in extremes.items()}

    def _match_compound(self, words: Sequence[Word], index: int) -> tuple[int, AnswerValue] | None:
        """Match two words that the choice writes as one, such as "rain forest"."""
        pair = words[index : index + 2]
        letters = "".join(_get_texts(pair))
        if len(pair) < 2 or pair[0].clause != pair[1].clause or not _is_compound(letters):
            return None
        entries = self._by_name.entries
        value = entries.get((letters,)) or entries.get((letters.removesuffix("s"),))
        return None if value is None else (2, value)

    def _get_stems(self, words: Iterable[Word]) -> Words:
        return tuple(
            str(word.number) if word.form == "ordinal" else stem_word(word.text, self._language)
            for word in words
        )

    def _list_stem_keys(self, words: Sequence[Word]) -> list[Words]:
        texts = strip_article(_get_texts(words), self._language)
        stems = self._get_stems(words[len(words) - len(texts) :])
        keys = [stems, (*stems[:1], *(stem for stem in stems[1:] if stem not in self._infixes))]
        letters = "".join(texts)
        return keys + [(stem_word(letters, self._language),)] * _is_compound(letters)

    def _index_parts(
        self, names: Sequence[tuple[list[Word], AnswerValue]]
    ) -> dict[Words, AnswerValue]:
        """Index each word that occurs in only one choice, such as "green" in "green tea"."""
        affixes = get_locale(self._language).negating_affixes
        parts, excluded_keys = [], set()
        for words, value in names:
            roles = [
                set(self._lexicon.entries.get((word.text,), ())) - _CONTENT_ROLES for word in words
            ]
            is_reversed = any(word.text in affixes for word in words) or any(
                _REVERSING_ROLES.intersection(word_roles) for word_roles in roles
            )
            for word, stem, word_roles in zip(words, self._get_stems(words), roles, strict=True):
                parts.append(((stem,), value))
                # "Sugar" does not select "no sugar", and "with" selects nothing.
                is_verb = word is words[0] and word_roles == {"selectors"}  # "Pay a fine".
                if is_reversed or (word_roles and word.number is None and not is_verb):
                    excluded_keys.add((stem,))
        return {
            key: value for key, value in _index_unique(parts).items() if key not in excluded_keys
        }

    def _index_positions(self, choices: list[str]) -> dict[Words, AnswerValue]:
        locale = get_locale(self._language)
        positions = [
            *zip(locale.ordinals, choices, strict=False),
            *zip([locale.last], choices[-1:], strict=False),
        ]
        positions += [(locale.middle, choices[1])] if len(choices) == 3 else []
        return {
            _normalize_position(variant, self._language): choice
            for variants, choice in positions
            for variant in variants
        }


@cache
def _normalize_position(phrase: str, language: str) -> Words:
    return normalize_words(phrase, language)


def _get_choice_value(choice: str, expectation: AnswerExpectation) -> AnswerValue:
    """Return a numeric choice as a number, so that it compares equal to the correct answer."""
    if expectation.kind == "number":
        words = tokenize_with_numbers(choice, expectation.language)
        match get_number_grammar(expectation.language).merge_expressions(words):
            case [Word(number=Fraction() as number)]:
                return number
    return choice


def _index_unique(pairs: Iterable[tuple[Words, AnswerValue]]) -> dict[Words, AnswerValue]:
    """Return the keys that have only one value."""
    values_by_key: dict[Words, set[AnswerValue]] = defaultdict(set)
    for key, value in pairs:
        values_by_key[key].add(value)
    return {key: values.pop() for key, values in values_by_key.items() if len(values) == 1}


def _get_texts(words: Iterable[Word]) -> Words:
    return tuple(word.text for word in words)


def _is_compound(letters: str) -> bool:
    return letters.isalpha() and len(letters) >= MIN_COMPOUND_LETTERS
