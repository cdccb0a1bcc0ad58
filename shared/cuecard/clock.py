"""The wall clock. Durations use the event loop's clock, which tests can make virtual."""

import asyncio
import time


class Clock:
    """The source of Unix time for a runtime. Tests substitute one that they can step."""

    def now(self) -> float:
        return time.time()


SYSTEM_CLOCK = Clock()


def get_loop_time() -> float:
    return asyncio.get_running_loop().time()
