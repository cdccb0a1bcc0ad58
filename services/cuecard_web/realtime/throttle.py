"""Applies backpressure to a client that sends faster than any conversation needs."""

import asyncio

from cuecard.concurrency.token_bucket import TokenBucket
from cuecard.media.pcm import BYTES_PER_SAMPLE
from cuecard_web.realtime.protocol.client_events import (
    AppendAudio,
    ClientEvent,
    RobotHeartbeat,
    SendFrame,
)

BURST_SECONDS = 30.0
MAX_REAL_TIME_FACTOR = 4
MIN_REPLACEMENT_INTERVAL_SECONDS = 0.25
# Costs are in seconds of audio.
MIN_AUDIO_COST_SECONDS = 0.02
FRAME_COST_SECONDS = 0.05
EVENT_COST_SECONDS = 0.25
BYTE_COST_SECONDS = 2**-20
INVALID_BYTE_COST_SECONDS = 2**-18


def compute_event_cost(event: ClientEvent | None, size_bytes: int, sample_rate: int) -> float:
    """Return the cost in seconds of audio. `event` is None for a message that did not parse."""
    if isinstance(event, AppendAudio):
        cost = max(MIN_AUDIO_COST_SECONDS, len(event.audio) / BYTES_PER_SAMPLE / sample_rate)
    else:
        cost = (
            FRAME_COST_SECONDS
            if isinstance(event, SendFrame | RobotHeartbeat)
            else EVENT_COST_SECONDS
        )
    return max(cost, size_bytes * (BYTE_COST_SECONDS if event else INVALID_BYTE_COST_SECONDS))


class Throttle:
    """A token bucket in seconds of audio. Sleeping here applies backpressure to the socket."""

    def __init__(self) -> None:
        self._clock = asyncio.get_running_loop().time
        self._bucket = TokenBucket(BURST_SECONDS / MAX_REAL_TIME_FACTOR, self._clock)
        self._requested_at = 0.0

    async def pace_reply_request(self, *, is_replacement: bool) -> None:
        """Delay a request that replaces another. Each starts the models, so no burst is allowed."""
        if (
            is_replacement
            and (delay := self._requested_at + MIN_REPLACEMENT_INTERVAL_SECONDS - self._clock()) > 0
        ):
            await asyncio.sleep(delay)
        self._requested_at = self._clock()

    async def charge_cost(self, cost_seconds: float) -> None:
        self._bucket.consume(cost_seconds / MAX_REAL_TIME_FACTOR)
        if (deficit_seconds := self._bucket.deficit_seconds) > 0:
            await asyncio.sleep(deficit_seconds)
