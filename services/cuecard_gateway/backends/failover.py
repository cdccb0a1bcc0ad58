"""Failover from the hosted backend to the local backend."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from cuecard.errors import CuecardError, ModelError
from cuecard.messages.cues import Cue
from cuecard.messages.speech_events import SpeechAudio
from cuecard.messages.tools import ChatMessage
from cuecard.observability.health import HealthCheck
from cuecard.observability.logging import log
from cuecard.observability.metrics import FAILOVERS
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.tts.protocol import SynthesizedAudio
from cuecard_gateway.turns.events import ReplyState

# Each request to a stalled service costs a timeout, which not every turn should incur.
COOLDOWN_SECONDS = 15


class FailoverBackend(Backend):
    """A circuit breaker, which uses `local` for `COOLDOWN_SECONDS` after `hosted` fails."""

    def __init__(self, hosted: Backend, local: Backend) -> None:
        self._hosted = hosted
        self._local = local
        self._clock = asyncio.get_running_loop().time
        self._cooldown_ends_at = 0.0
        # Keep the local LLM's cache warm, or a failover would take seconds.
        self.supports_prefill = local.supports_prefill

    async def synthesize_sentence(
        self, sentence: str, context: GenerationContext
    ) -> SynthesizedAudio:
        if self._clock() >= self._cooldown_ends_at:
            try:
                return await self._hosted.synthesize_sentence(sentence, context)
            except ModelError as error:
                self._start_cooldown(error)
        return await self._local.synthesize_sentence(sentence, context)

    async def generate_reply(self, cue: Cue, context: GenerationContext) -> AsyncGenerator[Clause]:
        if self._clock() >= self._cooldown_ends_at:
            try:
                async with aclosing(self._hosted.generate_reply(cue, context)) as clauses:
                    async for clause in clauses:
                        yield clause
                return
            except ModelError as error:
                self._start_cooldown(error)
        async with aclosing(self._local.generate_reply(cue, context)) as clauses:
            async for clause in clauses:
                yield clause

    async def run(self, is_idle: Callable[[], bool]) -> None:
        await self._hosted.run(is_idle)

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], *, is_user_speaking: bool
    ) -> None:
        await self._local.prefill_cache(messages, is_user_speaking=is_user_speaking)

    def push_audio(self, frame: SpeechAudio) -> None:
        self._hosted.push_audio(frame)

    def record_reply(self, reply: ReplyState) -> None:
        self._hosted.record_reply(reply)

    def reset_conversation(self) -> None:
        self._hosted.reset_conversation()

    def _start_cooldown(self, error: ModelError) -> None:
        FAILOVERS.inc()
        log.warning("failing over", cause=str(error))
        self._cooldown_ends_at = self._clock() + COOLDOWN_SECONDS


def build_failover_checks(
    hosted_check: HealthCheck, local_checks: Sequence[HealthCheck]
) -> list[HealthCheck]:
    """Report each backend's failure, but require only that one of the two works."""

    async def probe_either_backend() -> None:
        try:
            await hosted_check.probe()
        except CuecardError:
            for check in local_checks:
                await check.probe()

    optional_checks = [replace(check, is_required=False) for check in (hosted_check, *local_checks)]
    return [*optional_checks, HealthCheck("failover", probe_either_backend)]
