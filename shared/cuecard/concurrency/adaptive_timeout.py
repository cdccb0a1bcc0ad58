"""A timeout that fails fast on a hung server, and grows to fit one that is only slow."""

import asyncio

HEADROOM_FACTOR = 2
RETENTION_SECONDS = 3600


class AdaptiveTimeout:
    """Stays between `min_seconds` and `max_seconds`, at twice the longest recent wait.

    A request that times out must be left to finish and then be recorded. Otherwise a server that
    always needs longer than `min_seconds` would always time out.
    """

    def __init__(self, min_seconds: float, max_seconds: float) -> None:
        self.min_seconds = min_seconds
        self._max_seconds = max_seconds
        self._longest_wait_seconds = 0.0
        self._expires_at = float("-inf")

    @property
    def seconds(self) -> float:
        if asyncio.get_running_loop().time() > self._expires_at:
            return self.min_seconds
        return min(self._max_seconds, HEADROOM_FACTOR * self._longest_wait_seconds)

    def record_wait(self, seconds: float) -> None:
        """Record that the server answered after `seconds`."""
        if HEADROOM_FACTOR * seconds > self.seconds:
            self._longest_wait_seconds = seconds
            self._expires_at = asyncio.get_running_loop().time() + RETENTION_SECONDS
