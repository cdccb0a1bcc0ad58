"""A token bucket for rate limiting."""

import time
from collections.abc import Callable


class TokenBucket:
    """A token bucket whose unit is the second: a cost is the time that it takes to refill."""

    def __init__(self, burst_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._burst_seconds = burst_seconds
        self._clock = clock
        self._full_at = 0.0

    @property
    def deficit_seconds(self) -> float:
        """How far consumption exceeds the burst. It is negative while tokens remain."""
        return self._full_at - self._clock() - self._burst_seconds

    def consume(self, seconds: float) -> None:
        self._full_at = max(self._full_at, self._clock()) + seconds

    def try_consume(self, seconds: float) -> bool:
        if is_allowed := self.deficit_seconds < 0:
            self.consume(seconds)
        return is_allowed
