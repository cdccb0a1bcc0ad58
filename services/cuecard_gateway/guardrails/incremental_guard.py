"""Applies a guard to LLM output while it is streamed."""

from cuecard.language.guardrails import Guard, Violation
from cuecard.language.tokenizer import count_sentences, ends_sentence

# Within this many words of `max_words`, only whole sentences are released, so none is cut off.
LONG_SENTENCE_WORDS = 40


class IncrementalGuard:
    """Releases text chunk by chunk until the guard finds a violation.

    Each check covers all the text so far, so a violation that spans two chunks is detected.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._pending_text = ""
        self.approved_text = ""
        self.is_stopped = False
        self.violation: Violation | None = None
        """None if the reply was only truncated, and `approved_text` is a valid reply."""

    def push_text(self, chunk: str, *, is_last: bool = False) -> str:
        """Return the text that may be spoken now. With `is_last`, no text stays buffered."""
        guard, max_sentences = self._guard, self._guard.max_sentences
        self._pending_text += chunk
        full_text = self.approved_text + self._pending_text
        if violation := guard.find_violation(full_text):
            return self.stop_output(violation)
        if limit_violation := self._find_limit_violation(full_text):
            return self.stop_output(None if ends_sentence(self.approved_text) else limit_violation)
        is_sentence = ends_sentence(full_text)
        self.is_stopped = bool(
            max_sentences and is_sentence and count_sentences(full_text) >= max_sentences
        )
        must_buffer = guard.ends_with_partial_match(full_text) or not (
            is_sentence or self._can_release_partial_sentence
        )
        if must_buffer and not (is_last or self.is_stopped):
            return ""
        released_text, self.approved_text, self._pending_text = self._pending_text, full_text, ""
        return released_text

    def stop_output(self, violation: Violation | None) -> str:
        self.is_stopped, self.violation, self._pending_text = True, violation, ""
        return ""

    @property
    def _can_release_partial_sentence(self) -> bool:
        max_words = self._guard.max_words
        is_near_limit = (
            max_words and len(self.approved_text.split()) + LONG_SENTENCE_WORDS > max_words
        )
        return not (self._guard.needs_sentences or is_near_limit)

    def _find_limit_violation(self, full_text: str) -> Violation | None:
        guard = self._guard
        if guard.no_questions and "?" in full_text:
            return "question"
        exceeds_words = guard.max_words and len(full_text.split()) > guard.max_words
        exceeds_sentences = guard.max_sentences and count_sentences(full_text) > guard.max_sentences
        return "length" if exceeds_words or exceeds_sentences else None
