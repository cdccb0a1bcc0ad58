"""Schedules the LLM requests of other services, such as summaries and robot planning."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any, cast

from cuecard.concurrency.tasks import run_in_background
from cuecard.errors import UnavailableError
from cuecard.messages.tools import (
    Completion,
    ContinuationScores,
    RequestCompletion,
    ScoreContinuations,
)
from cuecard_gateway.llm.protocol import LLM

RESUME_DELAY_SECONDS = 0.03
"""Bridges the gap between the end of speech and the start of generation."""

type JobFactory[T] = Callable[[], Coroutine[Any, Any, T]]
type ActivityReporter = Callable[[object, bool], None]


class BackgroundScheduler:
    """Runs background requests between live turns. A turn preempts one, which then restarts."""

    def __init__(self, llm: LLM) -> None:
        self._llm = llm
        self._lock = asyncio.Lock()
        self._active_sources: set[object] = set()
        self._activity_changed = asyncio.Event()

    def report_activity(self, source: object, is_active: bool) -> None:
        """Record whether `source`, a part of a live turn, needs the CPU."""
        (self._active_sources.add if is_active else self._active_sources.discard)(source)
        self._activity_changed.set()

    async def generate_completion(self, request: RequestCompletion) -> Completion:
        return await self._run_with_timeout(
            lambda: self._collect_completion(request), request.seconds
        )

    async def score_continuations(self, request: ScoreContinuations) -> ContinuationScores:
        probabilities = await self._run_with_timeout(
            lambda: self._llm.score_continuations(request), request.seconds
        )
        return ContinuationScores(probabilities=probabilities)

    async def _run_with_timeout[T](self, create_job: JobFactory[T], timeout_seconds: float) -> T:
        try:
            async with asyncio.timeout(timeout_seconds):
                if not self._llm.has_slots:  # A remote LLM does not compete for local CPU time.
                    return await create_job()
                async with self._lock:
                    return await self._run_between_turns(create_job, timeout_seconds)
        except TimeoutError:
            raise UnavailableError(
                f"The LLM request timed out after {timeout_seconds:g} s"
            ) from None

    async def _run_between_turns[T](self, create_job: JobFactory[T], timeout_seconds: float) -> T:
        """Allow preemption for only half of the timeout, since a busy gateway may never be idle."""
        clock = asyncio.get_running_loop().time
        preemptible_until = clock() + timeout_seconds / 2

        async def wait_for_preemption_state(expected: bool) -> None:
            while (bool(self._active_sources) and clock() < preemptible_until) != expected:
                self._activity_changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(None if expected else preemptible_until):
                        await self._activity_changed.wait()

        while True:
            while self._active_sources and clock() < preemptible_until:
                await wait_for_preemption_state(False)
                await asyncio.sleep(RESUME_DELAY_SECONDS)
            async with run_in_background(create_job(), wait_for_preemption_state(True)) as tasks:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                results = [cast(T, task.result()) for task in tasks[:1] if task.done()]
            if results:
                return results[0]

    async def _collect_completion(self, request: RequestCompletion) -> Completion:
        token_stream = self._llm.stream_completion(
            request.messages, request.max_tokens, request.thinks, request.json_schema
        )
        async with aclosing(token_stream) as tokens:
            return Completion(text="".join([token async for token in tokens]).strip())
