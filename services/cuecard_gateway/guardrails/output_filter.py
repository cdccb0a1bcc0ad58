"""The filter that all model output passes through before it is spoken."""

import re

from cuecard.language.guardrails import Guard
from cuecard_gateway.backends.protocol import GenerationContext
from cuecard_gateway.guardrails.incremental_guard import IncrementalGuard
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.text.normalizer import normalize_caption


class OutputFilter:
    """Strips markup from one reply's text, then applies the guard and the moderation endpoint."""

    def __init__(
        self, guard: Guard, moderation_client: ModerationClient, context: GenerationContext
    ) -> None:
        self.guard = guard
        self._incremental_guard = IncrementalGuard(guard)
        self._moderation_client = moderation_client
        self._context = context
        self._input_text = ""
        self._released_length = 0
        context.violation = None

    @property
    def is_stopped(self) -> bool:
        return self._incremental_guard.is_stopped

    @property
    def uses_moderation(self) -> bool:
        return self._moderation_client.is_enabled

    @property
    def is_truncated(self) -> bool:
        """Whether some of the input words will never be released."""
        dropped_word = re.search(r"\w", self._input_text[self._released_length :])
        return self.is_stopped and bool(dropped_word or self._incremental_guard.violation)

    async def filter_text(self, chunk: str, *, is_last: bool) -> str:
        """Add `chunk`, and return the text that may be spoken now."""
        incremental_guard, text = self._incremental_guard, normalize_caption(chunk)
        self._input_text += text
        if self.is_stopped:
            return ""
        with self._context.measure_stage("guards"):
            released_text = incremental_guard.push_text(text, is_last=is_last)
            if released_text.strip() and await self._moderation_client.classify_text(
                incremental_guard.approved_text, category_on_error="unsuitable"
            ):
                released_text = incremental_guard.stop_output("unsuitable")
        self._context.violation = incremental_guard.violation
        is_first = not self._released_length
        self._released_length += len(released_text)
        return f" {released_text.lstrip()}" if is_first and released_text else released_text

    async def check_final_text(self, text: str) -> None:
        """Check a final transcript, whose audio may contain words that `filter_text` never saw."""
        if self._incremental_guard.violation:
            return
        violation = self.guard.find_violation(normalize_caption(text))
        if self.is_truncated and await self._moderation_client.classify_text(
            text, category_on_error="unsuitable"
        ):
            violation = violation or "unsuitable"
        if violation:
            self._incremental_guard.stop_output(violation)
            self._context.violation = violation
