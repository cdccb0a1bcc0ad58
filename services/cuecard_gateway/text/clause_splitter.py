"""Splits streamed text into clauses for TTS."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cuecard.language.tokenizer import ABBREVIATION_PATTERN
from cuecard_gateway.text.expression_boundaries import is_inside_expression
from cuecard_gateway.text.normalizer import REASONING_BLOCK

# For text that is not paced by playback: it starts after three words, in ever longer clauses.
EAGER_WORD_LIMITS = (3, 7, 14, 30)
SENTENCE_WORD_LIMITS = (40,)
MIN_WORDS_BEFORE_COMMA = 4
MAX_CLAUSE_CHARACTERS = 300

# A period needs the next token to distinguish "3." from "3.50"; the other marks do not.
_WHOLE_WORD = re.compile(r"\S*?[。！？]|\S+(?=\s)|\S*[^\W\d][,;!?]\Z")
_CLOSERS = r"[\"'”’)\]*_]*$"
_OPENERS = str.maketrans(dict.fromkeys("\"'“‘([*_>\n", " "))
_SENTENCE_END = re.compile(r"[.!?…。！？]" + _CLOSERS)
_CLAUSE_END = re.compile(r"[,;:—]" + _CLOSERS)
_ABBREVIATION = re.compile(rf"\W*{ABBREVIATION_PATTERN}")
_LIST_NUMBER = re.compile(r"(?:\A|\n)\s*\d{1,2}\.\Z")
_PART_OF_NUMBER = re.compile(r"[\d\\{}]|^\W+$")


class ClauseSplitter:
    """Splits at punctuation or a word limit, but not inside an expression that is read as a whole.

    The clauses concatenate to exactly the input, apart from an LLM's `<think>` blocks.
    `word_limits` has the limit for each successive clause, and its last value repeats.
    """

    def __init__(self, word_limits: Sequence[int] = EAGER_WORD_LIMITS) -> None:
        self._word_limits = word_limits
        self._clause_count = 0
        self._buffer = ""
        self._phrase_prefixes: tuple[str, ...] = ()
        self.is_mid_clause = False
        """Whether the last split was between two words, with no punctuation."""

    @property
    def buffer_length(self) -> int:
        return len(self._buffer)

    def protect_phrases(self, phrases: Iterable[str]) -> None:
        """Never split between the words of any of `phrases`."""
        self._phrase_prefixes = tuple(
            f" {phrase[: gap.start()]}".translate(_OPENERS).lower()
            for phrase in phrases
            for gap in re.finditer(" ", phrase)
        )

    def push_text(self, text: str) -> Iterator[str]:
        self._buffer = REASONING_BLOCK.sub(_discard_reasoning, self._buffer + text)
        while True:
            word_limit = self._word_limits[min(self._clause_count, len(self._word_limits) - 1)]
            comma_word_limit = min(word_limit, MIN_WORDS_BEFORE_COMMA) if self._clause_count else 1
            if not (split_index := self._find_split_index(word_limit, comma_word_limit)):
                return
            yield self._pop_clause(split_index)

    def split_early(self, min_characters: float) -> Iterator[str]:
        """Split at any comma, or else after two or more words of at least `min_characters`."""
        words = list(_WHOLE_WORD.finditer(self._buffer))
        is_long_enough = len(words) > 1 and words[-1].end() >= min_characters
        if split_index := self._find_split_index(len(words) + (not is_long_enough), 1):
            yield self._pop_clause(split_index)

    def flush(self) -> Iterator[str]:
        if self._buffer:
            yield self._buffer

    def _pop_clause(self, split_index: int) -> str:
        clause, self._buffer = self._buffer[:split_index], self._buffer[split_index:]
        self._clause_count += 1
        self.is_mid_clause = clause[-1].isalnum()
        return clause

    def _find_split_index(self, word_limit: int, comma_word_limit: int) -> int:
        if REASONING_BLOCK.search(self._buffer, 0, MAX_CLAUSE_CHARACTERS):
            return 0
        words = list(_WHOLE_WORD.finditer(self._buffer, 0, MAX_CLAUSE_CHARACTERS))
        for word_count, match in enumerate(words, 1):
            word, end = match.group(), match.end()
            if _ABBREVIATION.fullmatch(word) or _LIST_NUMBER.search(self._buffer, 0, end):
                continue
            if (
                _SENTENCE_END.search(word)
                or self._buffer.startswith("\n", end)
                or (word_count >= comma_word_limit and _CLAUSE_END.search(word))
                or (word_count >= word_limit and not _PART_OF_NUMBER.search(word))
            ) and not self._is_protected(end):
                return end
        if len(self._buffer) > MAX_CLAUSE_CHARACTERS:
            return words[-1].end() if words else MAX_CLAUSE_CHARACTERS
        return 0

    def _is_protected(self, index: int) -> bool:
        is_inside_phrase = (
            f" {self._buffer[:index]}".translate(_OPENERS).lower().endswith(self._phrase_prefixes)
        )
        return is_inside_phrase or is_inside_expression(self._buffer, index)


def _discard_reasoning(block: re.Match[str]) -> str:
    """Of an unfinished block, keep the opening tag and what could start the closing tag."""
    tag = block["tag"]
    return "" if block["end"] else f"<{tag}>{block['body'][-len(f'</{tag}>') :]}"
