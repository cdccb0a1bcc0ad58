"""The local backend, which is a pipeline of LLM, output filter and TTS."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from cuecard.clock import get_loop_time
from cuecard.concurrency.tasks import TaskSpawner
from cuecard.ids import generate_id
from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.cues import Cue, ToolOffer
from cuecard.messages.tools import ChatMessage, ToolCall
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.guardrails.output_filter import OutputFilter
from cuecard_gateway.llm.protocol import LLM
from cuecard_gateway.llm.token_reader import TokenReader
from cuecard_gateway.reply.pacer import GenerationRates, ReplyPacer
from cuecard_gateway.text.verbalizer import verbalize_caption, verbalize_line
from cuecard_gateway.tts.cache import TTSCache
from cuecard_gateway.tts.protocol import TTS, SynthesizedAudio
from cuecard_gateway.tts.voice_registry import VoiceRegistry


@dataclass(frozen=True)
class CascadeResources:
    """The models and clients that the cascade backends of all sessions share."""

    llm: LLM
    voice_registry: VoiceRegistry
    moderation_client: ModerationClient
    tts_cache: TTSCache
    spawn: TaskSpawner
    """Spawns tasks that outlive a session."""
    rates: GenerationRates = field(default_factory=GenerationRates)


class _ToolSelection(BaseModel):
    name: str
    arguments: dict[str, Any]


class CascadeBackend(Backend):
    """Streams text from the LLM, and synthesizes each clause once it passes the output filter."""

    def __init__(self, resources: CascadeResources, spawn: TaskSpawner) -> None:
        self._resources = resources
        # Ollama must continue loading its model even if the requesting session has closed.
        spawn = spawn if resources.llm.has_slots else resources.spawn
        self._token_reader = TokenReader(resources.llm, spawn)
        # Tool selection has another system prompt, which would overwrite the history's KV cache.
        self._tool_token_reader = TokenReader(resources.llm, spawn)
        self.supports_prefill = resources.llm.has_slots

    async def synthesize_sentence(
        self, sentence: str, context: GenerationContext
    ) -> SynthesizedAudio:
        voice = await self._select_voice(context)
        text = verbalize_line(sentence, context.language, context.pronunciations)
        return await self._resources.tts_cache.get_or_synthesize(voice, text, context.language)

    async def generate_reply(self, cue: Cue, context: GenerationContext) -> AsyncGenerator[Clause]:
        context.backend_name = "local"
        output_filter = OutputFilter(cue.guard, self._resources.moderation_client, context)
        if cue.offer:
            with context.measure_stage("tools"):
                context.tool_call = await self._select_tool(cue.offer)
            if context.tool_call:
                return
        voice = await self._select_voice(context) if context.with_audio else None
        preceding_text = ""
        async with aclosing(self._stream_text_chunks(cue, context)) as chunks:
            async for chunk, is_last in chunks:
                if (text := await output_filter.filter_text(chunk, is_last=is_last)).strip():
                    yield await self._synthesize_clause(text, preceding_text, voice, context)
                    preceding_text += text
                if output_filter.is_stopped:
                    return

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], *, is_user_speaking: bool
    ) -> None:
        await self._token_reader.prefill_cache(messages, is_user_speaking=is_user_speaking)

    async def _select_voice(self, context: GenerationContext) -> TTS:
        context.backend_name = "local"
        voice, context.notice = await self._resources.voice_registry.select_voice(
            context.voice_name, context.language
        )
        return voice

    async def _synthesize_clause(
        self, text: str, preceding_text: str, voice: TTS | None, context: GenerationContext
    ) -> Clause:
        if voice is None:
            return Clause(text, b"")
        started_at = get_loop_time()
        spoken_text = verbalize_caption(
            text, context.language, context.pronunciations, preceding_text
        )
        audio = await voice.synthesize(spoken_text, context.language)
        if audio.pcm:
            rates = self._resources.rates
            rates.tts.record(get_loop_time() - started_at, len(text))
            rates.speech.record(len(audio.pcm) / BYTES_PER_MS / 1000, len(text))
        return Clause(text, *audio)

    async def _select_tool(self, offer: ToolOffer) -> ToolCall | None:
        token_stream = self._tool_token_reader.stream_tokens(offer.messages, offer.json_schema)
        async with aclosing(token_stream) as tokens:
            output = "".join([token async for token in tokens])
        with suppress(ValidationError):  # The JSON is truncated, or the server ignored the schema.
            selection = _ToolSelection.model_validate_json(output)
            if any(tool.name == selection.name for tool in offer.tools):
                return ToolCall(
                    id=generate_id("call"), tool=selection.name, arguments=selection.arguments
                )
        return None

    async def _stream_text_chunks(
        self, cue: Cue, context: GenerationContext
    ) -> AsyncGenerator[tuple[str, bool]]:
        pacer = ReplyPacer(self._resources.rates, context)
        pacer.splitter.protect_phrases(context.pronunciations)
        tokens = self._token_reader.stream_tokens(
            cue.messages, recap_exchange_count=cue.recap_exchange_count
        )
        async with aclosing(tokens):
            with context.measure_stage("first_token"):
                token = await anext(tokens, None)
            while token is not None:
                for chunk in pacer.push_token(token):
                    yield chunk, False
                started_at = get_loop_time()
                if token := await anext(tokens, None):
                    self._resources.rates.llm.record(get_loop_time() - started_at, len(token))
        yield "".join(pacer.splitter.flush()), True
