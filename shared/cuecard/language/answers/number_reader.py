"""Reads the numbers in an answer, where the question decides between their possible values."""

import re
from collections.abc import Collection
from fractions import Fraction

from cuecard.language.answer_tagger import AnswerValue
from cuecard.language.answers.question import Question
from cuecard.language.locale import SUPPORTED_LANGUAGES
from cuecard.language.number_expressions import get_addend_limit, merge_addends
from cuecard.language.number_parser import get_number_grammar, tokenize_with_numbers
from cuecard.language.tokenizer import Word

MIN_ROUNDED_PLACES = 2
MAX_ROUNDED_PLACES = 20
_TENS_UNITS = re.compile(r"(?<![\d-])([2-9]0)-([1-9])(?![\d-])")
# Matches the minutes of "7:00", and the space of "45 000".
_REDUNDANT_CHARACTERS = re.compile(r"(?<=\d)(?::00\b| (?=000\b))")
_DIGIT_JOINER = re.compile(r"(?<=\d)(?:[:^](?=\d)|(?=[²³]))")


def tokenize_numbers(
    text: str, question: Question, correct_answers: Collection[AnswerValue]
) -> list[Word]:
    """Split `text` into words, with each number expression as one word."""
    # Whisper can write "seventy-two" as "70-2". It is a subtraction only if the question has it.
    text = _TENS_UNITS.sub(
        lambda match: match[0] if {*match.groups()} <= question.words else " ".join(match.groups()),
        text,
    )
    text = _DIGIT_JOINER.sub(
        "*", _REDUNDANT_CHARACTERS.sub("", text)
    )  # "10:10" is not 10, said twice.
    grammar, locale = get_number_grammar(question.language), question.locale
    words = _expand_multiples(tokenize_with_numbers(text, question.language), question)
    words = grammar.merge_expressions(_replace_homophone(words, question), question.literal_words)
    words = merge_addends(_remove_pauses(words, question), locale.phrases["qualifies"])
    if not correct_answers and question.has_phrase(locale.questions.identifier):
        return grammar.join_digits(words, needs_marker=question.counted_word is not None)
    if lengths := {len(str(answer)) for answer in _list_numbers(correct_answers) if answer >= 100}:
        words = grammar.join_digits(words, needs_marker=False, lengths=lengths)
    is_product = any(word.text in locale.numbers.repeaters for word in words)  # "Double seven".
    return words if is_product else grammar.join_digits(words, needs_marker=True)


def read_number(
    word: Word, question: Question, correct_answers: Collection[AnswerValue]
) -> Fraction | None:
    """Return the value of `word` as an answer to `question`, or None if it cannot be one."""
    if word.number is None:
        return None
    numbers = _list_numbers(correct_answers)
    expects_fraction = any(number.denominator != 1 for number in numbers)
    if word.form == "ordinal":
        is_rank = question.has_phrase(question.locale.questions.rank)
        return word.number if is_rank and not expects_fraction else None
    if word.form == "percentage":
        if word.number / 100 in numbers:
            return word.number / 100
        if question.has_word("%") or not (numbers or question.counted_word):
            return word.number
        return word.number / 100 if expects_fraction else None
    if word.form == "ratio" and not expects_fraction:  # A rating, such as "8 out of 10".
        is_scale = any(other.number == word.denominator for other in question.numbers)
        return word.number * word.denominator if is_scale else None
    return next((number for number in numbers if is_rounding(word.number, number)), word.number)


def is_unconverted(word: Word, question: Question) -> bool:
    """Return whether `word` only repeats the number that the question asks to convert."""
    return question.has_phrase(question.locale.questions.conversion) and any(
        (other.number, other.form, other.denominator) == (word.number, word.form, word.denominator)
        for other in question.numbers
    )


def is_other_scale(
    value: Fraction, question: Question, correct_answers: Collection[AnswerValue]
) -> bool:
    """Return whether `value` may be correct in another unit: 0.75 for 75%, or 135p for £1.35."""
    has_subunit = len(question.units) > 1 and question.counted_word is None
    factors = (100, 1000) if has_subunit else (100,) * question.has_word("%")
    return any(
        value * factor in correct_answers or value / factor in correct_answers for factor in factors
    )


def is_rounding(decimal: Fraction, fraction: Fraction) -> bool:
    """Return whether `decimal` is the recurring `fraction`, rounded or truncated: 0.67 for 2/3."""
    places = count_decimal_places(decimal)
    if places is None or places < MIN_ROUNDED_PLACES or count_decimal_places(fraction) is not None:
        return False
    return decimal in (round(fraction, places), Fraction(int(fraction * 10**places), 10**places))


def count_decimal_places(number: Fraction) -> int | None:
    """Return the length of the decimal part of `number`, or None if it recurs."""
    lengths = range(MAX_ROUNDED_PLACES + 1)
    return next((length for length in lengths if 10**length % number.denominator == 0), None)


def _list_numbers(correct_answers: Collection[AnswerValue]) -> list[Fraction]:
    return [Fraction(answer) for answer in correct_answers if not isinstance(answer, str)]


def _is_hesitation(word: Word, question: Question) -> bool:
    is_zero = word.text in question.locale.numbers.zeros
    return not is_zero and "hesitates" in question.lexicon.entries.get((word.text,), ())


def _expand_multiples(words: list[Word], question: Question) -> list[Word]:
    """Rewrite the "seven eights" of a times table as a product."""
    expanded: list[Word] = []
    suffix = question.locale.numbers.plural_suffix
    for word in words:
        follows_number = bool(expanded) and expanded[-1].number is not None
        if (
            suffix
            and follows_number
            and word.text.endswith(suffix)
            and word.text not in question.words
        ):
            singulars = tokenize_with_numbers(
                f"{word.text[:-1]},{word.text.removesuffix(f'e{suffix}')}", question.language
            )
            if factor := next((other for other in singulars if other.number), None):
                expanded.append(Word("*", word.clause))
                word = factor._replace(clause=word.clause)
        expanded.append(word)
    return expanded


def _remove_pauses(words: list[Word], question: Question) -> list[Word]:
    """Remove a hesitation inside a number, and the first "fifty" of "fifty, um, fifty-six"."""
    kept: list[Word] = []
    for word in words:
        if word.number and len(kept) > 1 and _is_hesitation(kept[-1], question):
            start = kept[-2].number or Fraction(0)
            if 0 < word.number < get_addend_limit(start):
                kept.pop()
            elif 0 < word.number - start < get_addend_limit(start):
                del kept[-2:]
        kept.append(word)
    return kept


def _replace_homophone(words: list[Word], question: Question) -> list[Word]:
    """Replace a last word such as "for", where it can only be a number: "um, for", "twenty for"."""
    value = question.locale.homophones.get(words[-1].text) if words else None
    if value is None or question.language not in SUPPORTED_LANGUAGES:
        return words
    *earlier, last = words
    previous_number = earlier[-1].number if earlier and earlier[-1].clause == last.clause else None
    is_addend = previous_number is not None and get_addend_limit(previous_number) > 0
    is_alone = all(_is_hesitation(word, question) for word in earlier)
    return (
        [*earlier, Word(str(value), last.clause, Fraction(value))]
        if is_alone or is_addend
        else words
    )
