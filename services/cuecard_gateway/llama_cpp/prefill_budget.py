"""Limits how much uncached history a llama.cpp server processes while a user waits.

A CPU prefills about 40 tokens per second, so a history that is not in the KV cache would delay a
reply by many seconds. Such a reply omits the older history, which is then prefilled in short steps.
"""

from collections.abc import Sequence
from itertools import accumulate

from cuecard.concurrency.moving_average import MovingAverage
from cuecard.messages.tools import ChatMessage

MAX_PREFILL_SECONDS = 1
CHARACTERS_PER_TOKEN = 4
MESSAGE_OVERHEAD_TOKENS = 5

type Messages = Sequence[ChatMessage]


class PrefillBudget:
    """Selects the messages of a request from the measured prefill rate of one server."""

    def __init__(self) -> None:
        self.seconds_per_token = MovingAverage(0, window_units=64)

    def select_for_reply(
        self, messages: Messages, cached_messages: Messages, recap_exchange_count: int = 0
    ) -> Messages:
        """Return `messages`, without the uncached older history if that exceeds the budget.

        The system message, the current turn and the previous exchange are always included, or
        else the previous `recap_exchange_count` exchanges if that is more.
        """
        exchange_indexes = [
            index
            for index, message in enumerate(messages)
            if index and message.role == "user" != messages[index - 1].role
        ]
        recent_count = 1 + max(1, recap_exchange_count)
        recent_index = (
            exchange_indexes[-recent_count] if len(exchange_indexes) >= recent_count else 0
        )
        miss_index = _find_first_miss(messages, cached_messages)
        if self._fits(_estimate_tokens(messages[max(1, miss_index) : recent_index])):
            return messages
        older_messages = messages[1:recent_index] if miss_index else []
        cached_history = [message for message in older_messages if message in cached_messages]
        return [messages[0], *cached_history, *messages[recent_index:]]

    def select_for_step(self, messages: Messages, cached_messages: Messages) -> Messages:
        """Return the cached prefix of `messages`, and at least one more within the budget."""
        miss_index = _find_first_miss(messages, cached_messages)
        token_counts = accumulate(_estimate_tokens([message]) for message in messages[miss_index:])
        return messages[: miss_index + max(1, sum(map(self._fits, token_counts)))]

    def should_restart(
        self, messages: Messages, shorter_messages: Messages, unprocessed_share: float
    ) -> bool:
        """Return whether to abandon a request for `messages`, whose cache has been evicted."""
        unprocessed_tokens = unprocessed_share * _estimate_tokens(messages)
        return not self._fits(unprocessed_tokens - _estimate_tokens(shorter_messages))

    def _fits(self, token_count: float) -> bool:
        return token_count * self.seconds_per_token.value <= MAX_PREFILL_SECONDS


def _find_first_miss(messages: Messages, cached_messages: Messages) -> int:
    """A deleted message is no miss, because the server shifts the KV cache that follows it."""
    indexes = (index for index, message in enumerate(messages) if message not in cached_messages)
    return next(indexes, len(messages))


def _estimate_tokens(messages: Messages) -> float:
    return sum(
        MESSAGE_OVERHEAD_TOKENS + len(message.content) / CHARACTERS_PER_TOKEN
        for message in messages
    )
