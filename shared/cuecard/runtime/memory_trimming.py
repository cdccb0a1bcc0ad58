"""Returns memory to the operating system that Python and glibc would retain."""

import asyncio
import ctypes
import gc
import time
from typing import NoReturn

MIN_INTERVAL_SECONDS = 3
MAX_GC_TIME_FRACTION = 0.002


async def trim_memory_periodically() -> NoReturn:
    """Run `gc.collect` and `malloc_trim` at an interval that bounds their cost.

    An ended session is a small reference cycle that holds megabytes of native memory, which does
    not trigger Python's collector.
    """
    gc.freeze()  # Models and modules are permanent, and scanning them would stall the audio.
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while True:
        started_at = time.thread_time()
        gc.collect()
        pause_seconds = time.thread_time() - started_at
        if malloc_trim:
            await asyncio.to_thread(malloc_trim, 0)
        await asyncio.sleep(max(MIN_INTERVAL_SECONDS, pause_seconds / MAX_GC_TIME_FRACTION))
