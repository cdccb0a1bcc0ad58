"""Merges the numbers that span several tokens: fractions, mixed numbers, scales and digits."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from cuecard.language.arithmetic import format_number
from cuecard.language.locale import NumberWords
from cuecard.language.tokenizer import NumberForm, Word

MAX_EXPRESSION_WORDS = 12
MAX_JOINED_DIGITS = 30
MIN_PUNCTUATED_DIGITS = 3
_PADDING = (Word("", -1),) * MAX_EXPRESSION_WORDS


class _Match(NamedTuple):
    end: int
    value: Fraction
    form: NumberForm = "plain"
    denominator: int = 1


def apply_scale(multiplier: Fraction, scaled: Fraction) -> Fraction:
    """Replace the implicit one in `scaled`, so that 5 and "hundred and two" make 502."""
    scale = int(10 ** (len(str(int(scaled))) - 1))
    return multiplier * scale + (scaled - scale) * (1 if multiplier > 0 else -1)


def get_addend_limit(number: Fraction) -> int:
    """Return the exclusive limit on what a speaker could add to `number`, such as 10 for 40."""
    units = (10**6, 1000, 100, 10)
    return next((unit for unit in units if number >= 20 and number % unit == 0), 0)


def merge_addends(words: Sequence[Word], operators: Collection[str] = ()) -> list[Word]:
    """Merge a number that a hesitation has split, such as "forty… three".

    A number before one of `operators` starts a calculation instead, as in "20, 4 times 5".
    """
    merged: list[Word] = []
    for word, following in zip(words, (*words[1:], _PADDING[0]), strict=False):
        previous = merged[-1].number if merged and merged[-1].form in ("plain", "scale") else None
        is_operand = following.clause == word.clause and following.text in operators
        is_addend = word.form in ("plain", "percentage") and not is_operand
        if previous and word.number and is_addend and 1 <= word.number < get_addend_limit(previous):
            merged[-1] = _build_word(word.clause, _Match(0, previous + word.number, word.form))
        else:
            merged.append(word)
    return merged


class NumberGrammar:
    """Parses one language's number expressions, in words whose cardinals are already numbers."""

    def __init__(self, words: NumberWords, ordinals: Mapping[str, int], and_word: str) -> None:
        self._words = words
        self._ordinals = ordinals
        self._and_word = and_word
        self._denominators = dict(words.denominators)
        if words.plural_suffix:
            self._denominators |= {
                name + suffix: value
                for name, value in ordinals.items()
                for suffix in ("", words.plural_suffix)
                if value > 2
            }
        self._first_words = {*words.articles, *words.scales, *ordinals, *words.unit_fractions}

    def merge_expressions(
        self, words: Sequence[Word], literal_words: Collection[str] = ()
    ) -> list[Word]:
        """Merge each expression into one word. None includes any of `literal_words`."""
        merged, index = [], 0
        while index < len(words):
            word, match = words[index], None
            if word.number is not None or word.text in self._first_words:
                window = [
                    other._replace(text="") if other.text in literal_words else other
                    for other in words[index : index + MAX_EXPRESSION_WORDS]
                    if other.clause == word.clause
                ]
                match = self._parse_expression((*window, *_PADDING))
            if match and (match.end > 1 or word.number is None):
                word = _build_word(word.clause, match)
                # A phrase such as "just a second" must still match.
                if match.form == "ordinal" and match.end == 1:
                    word = word._replace(text=words[index].text)
            merged.append(word)
            index += match.end if match else 1
        return merged

    def join_digits(
        self, words: Sequence[Word], *, needs_marker: bool, lengths: Collection[int] = ()
    ) -> list[Word]:
        """Join a number that is read out in digits or in pairs: "one oh five", "nineteen ten".

        If `needs_marker`, the number must include a word such as "oh" or "double". If there are
        `lengths`, it must have one of those digit counts.
        """
        joined: list[Word] = []
        index = 0
        while index < len(words):
            groups, end = self._read_digit_groups(words, index)
            run, digits = words[index:end], "".join(groups)
            has_marker = any(word.number is None and word.text != "-" for word in run)
            is_listed = len({word.clause for word in run}) > 1 or any(
                word.text == "-" for word in run
            )
            is_valid = (
                len(groups) > 1
                and (has_marker or not needs_marker)
                and (not lengths or len(digits) in lengths)
                and len(digits) <= MAX_JOINED_DIGITS
                # "42, 43" is two numbers, and "4, 7, 1" is one.
                and (not is_listed or len(digits) == len(groups) >= MIN_PUNCTUATED_DIGITS)
            )
            joined += (
                [Word(digits, run[-1].clause, Fraction(digits), "digits")] if is_valid else run
            )
            index = end
        return joined

    def _read_digit_groups(self, words: Sequence[Word], index: int) -> tuple[list[str], int]:
        """Return the groups of one or two digits that start at `index`, and the next index."""
        groups: list[str] = []
        end, repeat_count = index + 1, 1
        for position in range(index, len(words)):
            word = words[position]
            # A first or a punctuated "oh" is a hesitation.
            is_zero = word.text in self._words.zeros and position > index
            is_zero = is_zero and (word.clause == words[position - 1].clause or len(groups) > 1)
            if is_zero or (word.text.isdecimal() and len(word.text) <= 2 and word.form == "plain"):
                groups += ["0" if is_zero else word.text] * repeat_count
                end, repeat_count = position + 1, 1
            elif word.text in self._words.repeaters and repeat_count == 1:
                repeat_count = self._words.repeaters[word.text]
            elif word.text != "-" or position != end:
                break
        return groups, end

    def _parse_expression(self, words: Sequence[Word]) -> _Match | None:
        if match := self._parse_ordinal(words):
            return match
        match = self._parse_mixed_number(words)
        if match is None:
            start = int(words[0].text in self._words.articles)
            scale = self._words.scales.get(words[start].text, 1000)
            # "A dozen" is a number, but "a grand" often is not.
            return _Match(start + 1, Fraction(scale)) if scale < 1000 else None
        match = self._parse_scale(words, match) or self._parse_cents(words, match) or match
        if length := _match_phrase(words, match.end, self._words.percent):
            return _Match(match.end + length, match.value, "percentage")
        if length := _match_phrase(words, match.end, self._words.below_zero):
            return _Match(match.end + length, -abs(match.value))
        return match

    def _parse_ordinal(self, words: Sequence[Word]) -> _Match | None:
        first, second = words[:2]
        if first.text in self._ordinals:
            return _Match(1, Fraction(self._ordinals[first.text]), "ordinal")
        if first.number is None or not first.text.isdecimal():
            return None
        if second.text in self._words.ordinal_suffixes:
            return _Match(2, first.number, "ordinal")
        if 0 < (unit := self._ordinals.get(second.text, 0)) < get_addend_limit(first.number):
            return _Match(2, first.number + unit, "ordinal")
        return None

    def _parse_mixed_number(self, words: Sequence[Word]) -> _Match | None:
        if match := self._parse_fraction(words, 0):
            return match
        if (whole := words[0].number) is None:
            return None
        has_and = bool(self._and_word) and words[1].text == self._and_word
        part = self._parse_fraction(words, 1 + has_and)
        # "A million and a half" is not 1,000,000.5.
        is_whole = whole.denominator == 1 and words[0].form != "scale"
        if part and part.form == "fraction" and is_whole and 0 < part.value < 1:
            return part._replace(value=whole + (part.value if whole >= 0 else -part.value))
        return _Match(1, whole)

    def _parse_fraction(self, words: Sequence[Word], index: int) -> _Match | None:
        first, second = words[index : index + 2]
        if first.form == "fraction" and first.number is not None:
            has_suffix = second.text.removesuffix("s") in self._words.ordinal_suffixes
            return _Match(index + 1 + has_suffix, first.number, "fraction", first.denominator)
        if denominator := self._words.unit_fractions.get(first.text):
            return _Match(index + 1, Fraction(1, denominator), "fraction", denominator)
        numerator = Fraction(1) if first.text in self._words.articles else first.number
        if numerator is None or numerator.denominator != 1:
            return None
        if denominator := self._denominators.get(second.text):
            return _Match(index + 2, numerator / denominator, "fraction", denominator)
        dividers: dict[NumberForm, list[str]] = {
            "fraction": self._words.over,
            "ratio": self._words.out_of,
        }
        for form, phrases in dividers.items():
            end = index + 1 + _match_phrase(words, index + 1, phrases)
            divisor = words[end].number if end > index + 1 and first.number is not None else None
            if (
                divisor
                and divisor.denominator == 1
                and (form == "fraction" or numerator <= divisor)
            ):
                return _Match(end + 1, numerator / divisor, form, int(divisor))
        return None

    def _parse_scale(self, words: Sequence[Word], match: _Match) -> _Match | None:
        index = match.end
        if match.form == "fraction":
            index += _match_phrase(words, index, self._words.scale_links)
        word = words[index]
        if word.form == "scale" and word.number and match.form == "fraction":
            return _Match(index + 1, apply_scale(match.value, word.number))
        scale = self._words.scales.get(word.text)
        return _Match(index + 1, match.value * scale) if scale else None

    def _parse_cents(self, words: Sequence[Word], match: _Match) -> _Match | None:
        """Parse the rest of "three pounds fifty" or "two dollars and five cents"."""
        if words[match.end].text not in self._words.currencies or match.value.denominator != 1:
            return None
        index = match.end + 1 + (words[match.end + 1].text == self._and_word)
        cents, has_unit = words[index].number, words[index + 1].text in self._words.cents
        if cents is None or cents.denominator != 1 or not (1 if has_unit else 10) <= cents < 100:
            return None
        return _Match(index + 1 + has_unit, match.value + cents / 100)


def _match_phrase(words: Sequence[Word], index: int, phrases: Sequence[str]) -> int:
    """Return the word count of the first of `phrases` that starts at `index`, or 0."""
    for parts in map(str.split, phrases):
        if parts == [word.text for word in words[index : index + len(parts)]]:
            return len(parts)
    return 0


def _build_word(clause: int, match: _Match) -> Word:
    text = format_number(match.value) + ("%" if match.form == "percentage" else "")
    return Word(text, clause, match.value, match.form, match.denominator)
