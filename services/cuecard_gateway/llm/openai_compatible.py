"""The LLM client for any server that implements OpenAI's chat completions API."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import groupby
from typing import Any, Self

import openai
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_fixed

from cuecard.concurrency.adaptive_timeout import AdaptiveTimeout
from cuecard.errors import InvalidArgumentError, ModelError, PermanentModelError
from cuecard.inference.openai_client import (
    CONNECT_TIMEOUT_SECONDS,
    ServerTimeoutError,
    allow_server_text,
    build_error,
    translate_errors,
)
from cuecard.inference.server_health import ServerHealth
from cuecard.messages.tools import ChatMessage, ScoreContinuations
from cuecard.observability.metrics import TOKENS
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.continuation_scorer import ContinuationScorer
from cuecard_gateway.llama_cpp.prefill_budget import Messages
from cuecard_gateway.llama_cpp.prompt_cache import ChunkObserver, PromptCache
from cuecard_gateway.llama_cpp.slot_allocator import (
    LLAMA_CPP_REQUEST_OPTIONS,
    SLOT_PINNING_TAG,
    SlotAllocator,
    SlotHandle,
)
from cuecard_gateway.llm.providers import (
    LLMProvider,
    build_response_format,
    build_sampling_options,
    detect_provider,
)

LLM_SUBJECT = "The language model"
RETRY_DELAY_SECONDS = 0.3
MAX_TOOL_CALL_TOKENS = 200
TOKEN_TIMEOUT_SECONDS = 8
BUILT_IN_TOKEN_TIMEOUT_SECONDS = 20
"""The supervisor restarts a hung server much sooner, so only overload reaches this timeout."""
OLLAMA_TOKEN_TIMEOUT_SECONDS = 30
"""Ollama loads its model on demand, and reports no progress."""
MAX_TOKEN_TIMEOUT_SECONDS = 60
REQUEST_TIMEOUT_SECONDS = 300
"""An overdue request stays open this long, since Ollama stops loading on a disconnect."""


def _is_transient_error(error: BaseException) -> bool:
    is_final = isinstance(error, PermanentModelError | ServerTimeoutError)
    return isinstance(error, ModelError) and not is_final


class OpenAICompatibleLLM:
    """Implements `LLM` over HTTP, adapting each request to the provider that it detects."""

    def __init__(
        self,
        client: openai.AsyncOpenAI,
        model: str,
        settings: Settings,
        provider: LLMProvider | None = None,
        health: ServerHealth | None = None,
    ) -> None:
        self._client = client
        self._model = model
        self._settings = settings
        self._provider = provider
        self._slot_allocator, self._background_slot = SlotAllocator(), SlotHandle()
        self._prompt_cache = PromptCache(self._slot_allocator, settings.llm_slots)
        self._token_timeout = AdaptiveTimeout(TOKEN_TIMEOUT_SECONDS, MAX_TOKEN_TIMEOUT_SECONDS)
        self.health = health or ServerHealth()
        self._record_usage({})  # Export zeros, since `rate()` misses a series' first value.

    @classmethod
    @asynccontextmanager
    async def open(
        cls, client: openai.AsyncOpenAI, settings: Settings, health: ServerHealth | None = None
    ) -> AsyncIterator[Self]:
        async with client:
            llm = cls(client, settings.llm_model, settings, health=health)
            await llm._detect_provider()
            yield llm

    @property
    def has_slots(self) -> bool:
        return self._provider == "llamacpp"

    @property
    def token_timeout_seconds(self) -> float:
        return self._token_timeout.seconds

    def record_timeout(self, seconds: float) -> ModelError:
        cause = f"no token in {seconds:.0f} s; it is hung, overloaded or still loading"
        error = build_error(LLM_SUBJECT, self._client, cause, ServerTimeoutError)
        self.health.record_failure(error)
        return error

    def stream_reply(
        self,
        messages: Sequence[ChatMessage],
        slot: SlotHandle,
        schema: dict[str, Any] | None = None,
        *,
        recap_exchange_count: int = 0,
    ) -> AsyncGenerator[str]:
        max_tokens, temperature = self._settings.reply_tokens, self._settings.llm_temperature
        if schema:
            max_tokens, temperature = MAX_TOOL_CALL_TOKENS, 0

        def send_request(selection: Messages, observe_chunk: ChunkObserver) -> AsyncGenerator[str]:
            return self._stream_chat(
                selection, slot, max_tokens, temperature, schema=schema, observe_chunk=observe_chunk
            )

        return self._prompt_cache.stream_reply(
            messages, slot, send_request, recap_exchange_count=recap_exchange_count
        )

    def stream_completion(
        self,
        messages: Sequence[ChatMessage],
        max_tokens: int,
        allow_reasoning: bool = False,
        schema: dict[str, Any] | None = None,
    ) -> AsyncGenerator[str]:
        return self._stream_chat(
            messages,
            self._background_slot,
            max_tokens,
            0,
            allow_reasoning=allow_reasoning,
            schema=schema,
        )

    async def score_continuations(self, request: ScoreContinuations) -> list[float]:
        if await self._detect_provider() != "llamacpp":
            raise InvalidArgumentError(
                "Scoring needs log probabilities, which only llama.cpp returns."
            )
        with translate_errors(LLM_SUBJECT, self._client):
            scorer = ContinuationScorer(
                self._post_native, self._slot_allocator, self._background_slot
            )
            prompt = await scorer.tokenize_prompt(
                _merge_consecutive_roles(request.messages), _escape_special_tokens(request.begun)
            )
            return await scorer.score_continuations(prompt, request.continuations, request.best)

    async def prefill_cache(
        self, messages: Sequence[ChatMessage], slot: SlotHandle, *, is_user_speaking: bool = False
    ) -> None:
        def send_request(selection: Messages, observe_chunk: ChunkObserver) -> AsyncGenerator[str]:
            if selection[-1].role != "user":
                selection = [*selection, ChatMessage(role="user", content="")]
            options = {"add_generation_prompt": False}
            return self._stream_chat(
                selection, slot, 1, 0, options=options, observe_chunk=observe_chunk
            )

        await self._prompt_cache.prefill_messages(
            messages, slot, send_request, is_user_speaking=is_user_speaking
        )

    async def _detect_provider(self) -> LLMProvider:
        if self._provider is None:
            with allow_server_text(), translate_errors(LLM_SUBJECT, self._client):
                models = (await self._client.models.list()).data or []
            self._provider = detect_provider({model.owned_by for model in models})
            tags = (tag for model in models for tag in getattr(model, "tags", None) or ())
            self._slot_allocator.supports_pinning = SLOT_PINNING_TAG in tags
            if self._slot_allocator.supports_pinning:
                self._token_timeout.min_seconds = BUILT_IN_TOKEN_TIMEOUT_SECONDS
            elif self._provider == "ollama":
                self._token_timeout.min_seconds = OLLAMA_TOKEN_TIMEOUT_SECONDS
        return self._provider

    async def _stream_chat(
        self,
        messages: Sequence[ChatMessage],
        slot: SlotHandle,
        max_tokens: int,
        temperature: float,
        *,
        options: Mapping[str, object] = {},
        observe_chunk: ChunkObserver = lambda _: None,
        allow_reasoning: bool = False,
        schema: dict[str, Any] | None = None,
    ) -> AsyncGenerator[str]:
        provider = await self._detect_provider()
        body = {
            "messages": _merge_consecutive_roles(messages),
            "stream": True,
            **build_sampling_options(
                provider, self._model, max_tokens, temperature, allow_reasoning=allow_reasoning
            ),
            **({"response_format": build_response_format(provider, schema)} if schema else {}),
            **(LLAMA_CPP_REQUEST_OPTIONS if self.has_slots else {}),
            **options,
        }
        clock = asyncio.get_running_loop().time
        waiting_since = clock()
        with self.health.record_outcome(), translate_errors(LLM_SUBJECT, self._client):
            async with (
                self._slot_allocator.reserve_slot(slot) as slot_options,
                await self._post("/chat/completions", body | slot_options) as chunks,
            ):
                async for chunk in chunks:
                    self.health.record_success()
                    if slot is not self._background_slot:  # Reasoning may be far slower.
                        self._token_timeout.record_wait(clock() - waiting_since)
                    waiting_since = slot.progressed_at = clock()
                    if self.has_slots:
                        # In case this chunk is the last one read.
                        slot.disconnected_at = clock()
                        observe_chunk(chunk)
                    if final_report := chunk.get("__verbose"):
                        self._slot_allocator.record_assignment(slot, final_report["id_slot"])
                    if usage := chunk.get("usage"):
                        self._record_usage(usage)
                    for choice in chunk.get("choices") or ():
                        if token := choice.get("delta", {}).get("content"):
                            yield token
        slot.disconnected_at = float("-inf")

    async def _post_native(self, endpoint: str, body: dict[str, object]) -> Any:
        return await self._post(str(self._client.base_url.join(f"../{endpoint}")), body)

    @retry(
        retry=retry_if_exception(_is_transient_error),
        stop=stop_after_attempt(2),
        wait=wait_fixed(RETRY_DELAY_SECONDS),
        reraise=True,
    )
    async def _post(self, path: str, body: dict[str, object]) -> Any:
        """Return the parsed response, or a stream of parsed chunks if `body` sets `stream`."""
        # llama.cpp can close a pooled connection just as the next request reuses it.
        headers = {"Connection": "close"} if self.has_slots else {}
        timeout = openai.Timeout(REQUEST_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
        with translate_errors(LLM_SUBJECT, self._client):
            # `chat.completions.create` would spend milliseconds on validating each chunk.
            return await self._client.post(
                path,
                body={"model": self._model, **body},
                cast_to=object,
                options={"headers": headers, "timeout": timeout},
                stream="stream" in body,
                stream_cls=openai.AsyncStream[dict[str, Any]],
            )

    def _record_usage(self, usage: dict[str, Any]) -> None:
        TOKENS.labels(self._model, "input_text").inc(usage.get("prompt_tokens") or 0)
        cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        TOKENS.labels(self._model, "input_cached").inc(cached_tokens or 0)
        TOKENS.labels(self._model, "output_text").inc(usage.get("completion_tokens") or 0)


def _merge_consecutive_roles(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    """Merge consecutive messages of one role, since many chat templates require alternation."""
    return [
        {
            "role": role,
            "content": _escape_special_tokens(" ".join(message.content for message in group)),
        }
        for role, group in groupby(messages, lambda message: message.role)
    ]


def _escape_special_tokens(content: str) -> str:
    """Escape special tokens such as `<|im_start|>`, with which a user could forge a role."""
    return content.replace("<|", "< |")
