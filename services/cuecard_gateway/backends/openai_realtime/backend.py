"""The hosted backend, which generates speech with OpenAI's Realtime API."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass

from tenacity import retry, retry_if_result, wait_exponential

from cuecard.concurrency.tasks import TaskSpawner
from cuecard.errors import ModelError, PermanentModelError
from cuecard.inference.server_health import ServerHealth
from cuecard.messages.cues import Cue
from cuecard.messages.speech_events import SpeechAudio
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard_gateway.backends.openai_realtime.connection import (
    OpenAIRealtimeConnection,
    RealtimeEndpoint,
)
from cuecard_gateway.backends.openai_realtime.function_calling import FunctionCallAdapter
from cuecard_gateway.backends.openai_realtime.guarded_output import GuardedOutput
from cuecard_gateway.backends.openai_realtime.response import JsonObject, StallError
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.guardrails.output_filter import OutputFilter
from cuecard_gateway.llm.openai_compatible import MAX_TOOL_CALL_TOKENS
from cuecard_gateway.text.verbalizer import verbalize_caption, verbalize_line
from cuecard_gateway.tts.cache import TTSCache
from cuecard_gateway.tts.protocol import TTS, SynthesizedAudio
from cuecard_gateway.turns.events import ReplyState

RETRY_DELAY_SECONDS = 0.5
MIN_RECONNECT_DELAY_SECONDS = 0.25
MAX_RECONNECT_DELAY_SECONDS = 30
IDLE_POLL_INTERVAL_SECONDS = 0.1
AUDIO_TOKENS_PER_TEXT_TOKEN = 8
MAX_OUTPUT_TOKENS = 4096


@dataclass(frozen=True)
class RealtimeResources:
    """The clients and options that the Realtime backends of all sessions share."""

    endpoint: RealtimeEndpoint
    tts: TTS
    tts_cache: TTSCache
    moderation_client: ModerationClient
    max_reply_tokens: int
    should_retry: bool
    """False if there is a failover backend to use instead."""
    health: ServerHealth


class OpenAIRealtimeBackend(Backend):
    """Keeps one session's connection open, and generates a response on it for each cue."""

    def __init__(self, resources: RealtimeResources, spawn: TaskSpawner) -> None:
        self._resources = resources
        self._spawn = spawn
        self._connection: OpenAIRealtimeConnection | None = None
        self._visit_id: str | None = None
        """The visit whose history has been sent on the current connection."""
        self._reconnected = asyncio.Event()

    async def synthesize_sentence(
        self, sentence: str, context: GenerationContext
    ) -> SynthesizedAudio:
        text = verbalize_line(sentence, context.language, context.pronunciations)
        return await self._synthesize_text(text, context)

    async def _synthesize_caption(
        self, caption: str, context: GenerationContext
    ) -> SynthesizedAudio:
        text = verbalize_caption(caption, context.language, context.pronunciations)
        return await self._synthesize_text(text, context)

    async def _synthesize_text(self, text: str, context: GenerationContext) -> SynthesizedAudio:
        context.backend_name, resources = "openai", self._resources
        try:
            return await resources.tts_cache.get_or_synthesize(
                resources.tts, text, context.language
            )
        except ModelError as error:
            await self._wait_before_retry(error)
        with resources.health.record_outcome():
            return await resources.tts_cache.get_or_synthesize(
                resources.tts, text, context.language
            )

    async def generate_reply(self, cue: Cue, context: GenerationContext) -> AsyncGenerator[Clause]:
        context.backend_name = "openai"
        for is_retry in (False, True):
            try:
                async with aclosing(self._generate_once(cue, context)) as clauses:
                    async for clause in clauses:
                        yield clause
                self._resources.health.record_success()
                return
            except ModelError as error:
                if is_retry:
                    self._resources.health.record_failure(error)
                    raise
                await self._wait_before_retry(error)

    async def run(self, is_idle: Callable[[], bool]) -> None:
        """Connect in advance: at the start, after a failure, and before the session expires."""
        while True:
            await self._maintain_connection(is_idle)

    @retry(
        retry=retry_if_result(bool),
        wait=wait_exponential(MIN_RECONNECT_DELAY_SECONDS, MAX_RECONNECT_DELAY_SECONDS),
    )
    async def _maintain_connection(self, is_idle: Callable[[], bool]) -> bool:
        """Keep a connection until it needs replacement. Return True if it failed early."""
        connection, clock = self._connection, asyncio.get_running_loop().time
        if connection is None or connection.needs_replacement.is_set():
            connection = self._reconnect()
        connected_at = clock()
        self._reconnected.clear()
        await connection.needs_replacement.wait()
        while not (connection.error or is_idle()):  # noqa: ASYNC110 - only once in 50 minutes
            await asyncio.sleep(IDLE_POLL_INTERVAL_SECONDS)
        if not connection.error or connection is not self._connection:
            return False
        log.warning("hosted session lost", cause=str(connection.error))
        if isinstance(connection.error, PermanentModelError):
            self._resources.health.record_failure(connection.error)
            await self._reconnected.wait()  # The next turn reconnects.
            return False
        return clock() - connected_at < MAX_RECONNECT_DELAY_SECONDS

    def push_audio(self, frame: SpeechAudio) -> None:
        (self._connection or self._reconnect()).conversation.push_audio(frame)

    def record_reply(self, reply: ReplyState) -> None:
        if (
            (connection := self._connection)
            and (response := connection.response)
            and response.reply_id == reply.id
        ):
            connection.cancel_response(response)
            connection.conversation.truncate_to_playback(reply)

    def reset_conversation(self) -> None:
        self._reconnect()

    def _reconnect(self) -> OpenAIRealtimeConnection:
        if self._connection:
            self._connection.close()
        self._connection, self._visit_id = OpenAIRealtimeConnection(self._resources.endpoint), None
        self._reconnected.set()
        self._spawn(self._connection.run())
        return self._connection

    async def _wait_before_retry(self, error: ModelError) -> None:
        ERRORS.labels("hosted").inc()
        if isinstance(error, PermanentModelError) or not self._resources.should_retry:
            self._resources.health.record_failure(error)
            raise error
        log.warning("retrying hosted request", cause=str(error))
        await asyncio.sleep(0 if isinstance(error, StallError) else RETRY_DELAY_SECONDS)

    async def _generate_once(self, cue: Cue, context: GenerationContext) -> AsyncGenerator[Clause]:
        connection = self._connection
        if connection is None or connection.error or self._visit_id not in (None, cue.visit):
            connection = self._reconnect()
        self._visit_id, response = cue.visit, None
        functions = FunctionCallAdapter(cue.offer.tools if cue.offer else [])
        try:
            with context.measure_stage("first_token"):
                await connection.wait_until_idle()
            connection.conversation.sync_history(cue.messages[1:])
            response = connection.create_response(
                context.reply_id, self._build_response_options(cue, context, functions)
            )
            connection.conversation.track_response(response)
            output_filter = OutputFilter(cue.guard, self._resources.moderation_client, context)
            guarded_output = GuardedOutput(
                response,
                output_filter,
                context,
                lambda text: self._synthesize_caption(text, context),
            )
            async with aclosing(guarded_output.stream_clauses()) as clauses:
                async for clause in clauses:
                    yield clause
            if cue.offer and not context.violation:  # A tool call may follow truncated text.
                await response.wait_until_done()
                response.raise_if_failed()
            context.tool_call = None if context.violation else functions.extract_tool_call(response)
        except StallError as error:
            connection.close(error)
            raise
        finally:
            if response:
                connection.cancel_response(response)

    def _build_response_options(
        self, cue: Cue, context: GenerationContext, functions: FunctionCallAdapter
    ) -> JsonObject:
        reply_tokens = self._resources.max_reply_tokens * (
            AUDIO_TOKENS_PER_TEXT_TOKEN if context.with_audio else 1
        )
        return {
            "instructions": cue.messages[0].content,
            "output_modalities": ["audio" if context.with_audio else "text"],
            "max_output_tokens": min(MAX_OUTPUT_TOKENS, reply_tokens + MAX_TOOL_CALL_TOKENS),
            "tools": functions.definitions,
        }
