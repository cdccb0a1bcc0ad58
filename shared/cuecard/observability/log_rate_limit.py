"""Limits how often one warning or error is logged, since a persistent failure repeats it."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from cuecard.concurrency.token_bucket import TokenBucket

BURST_LINE_COUNT = 10
LINE_INTERVAL_SECONDS = 10.0


class LogRateLimit(logging.Filter):
    """Passes a burst of each event, then one line per interval with a `suppressed_count`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._buckets: dict[str, TokenBucket] = {}
        self._suppressed_counts: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        fields = record.msg if isinstance(record.msg, dict) else {}
        # A library's message may hold variable text, so its source line identifies it.
        event = str(fields.get("event", f"{record.pathname}:{record.lineno}"))
        if event not in self._buckets:
            self._buckets[event] = TokenBucket(
                BURST_LINE_COUNT * LINE_INTERVAL_SECONDS, self._clock
            )
        if not self._buckets[event].try_consume(LINE_INTERVAL_SECONDS):
            self._suppressed_counts[event] += 1
            return False
        if suppressed_count := self._suppressed_counts.pop(event, 0):
            fields["suppressed_count"] = suppressed_count
        return True
