"""Applies the output filter to a Realtime response."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from itertools import count

from cuecard_gateway.backends.openai_realtime.audio_release_limiter import AudioReleaseLimiter
from cuecard_gateway.backends.openai_realtime.response import RealtimeResponse, ResponseItem
from cuecard_gateway.backends.protocol import Clause, GenerationContext
from cuecard_gateway.guardrails.output_filter import OutputFilter
from cuecard_gateway.text.clause_splitter import ClauseSplitter
from cuecard_gateway.tts.protocol import SynthesizedAudio

WORD_LIMITS = (2, 4)


class GuardedOutput:
    """Streams a response's items in order, releasing audio only after its text is approved."""

    def __init__(
        self,
        response: RealtimeResponse,
        output_filter: OutputFilter,
        context: GenerationContext,
        synthesize: Callable[[str], Awaitable[SynthesizedAudio]],
    ) -> None:
        self._response = response
        self._output_filter = output_filter
        self._context = context
        self._synthesize = synthesize

    async def stream_clauses(self) -> AsyncGenerator[Clause]:
        response = self._response
        for index in count():
            while index == len(response.items) and not response.is_done:
                await self._wait_for_update()
            response.raise_if_failed()
            if index == len(response.items):
                return
            if response.items[index].is_function_call:
                continue
            async with aclosing(self._stream_item(response.items[index])) as clauses:
                async for clause in clauses:
                    if clause.caption or clause.pcm:
                        yield clause
            if self._output_filter.is_truncated:
                return

    async def _stream_item(self, item: ResponseItem) -> AsyncGenerator[Clause]:
        output_filter, context = self._output_filter, self._context
        splitter, limiter, read_length = ClauseSplitter(WORD_LIMITS), AudioReleaseLimiter(item), 0
        is_streaming = context.with_audio and not output_filter.guard.needs_sentences
        while True:
            is_final, new_text = item.final_payload is not None, item.text[read_length:]
            spaced_text = new_text if read_length or not new_text else f" {new_text.lstrip()}"
            read_length += len(new_text)
            for chunk in splitter.push_text(spaced_text):
                limiter.approved_text += await output_filter.filter_text(chunk, is_last=False)
                if is_streaming and not output_filter.is_stopped and output_filter.uses_moderation:
                    # Release now, or playback would stall during the next moderation request.
                    yield self._record_caption(limiter.release_approved())
            if is_final:
                limiter.approved_text += await output_filter.filter_text(
                    "".join(splitter.flush()), is_last=True
                )
                await output_filter.check_final_text(item.final_text)
            # Wait for the rest of a truncated item only if its audio has started, to find a pause.
            is_unplayed_truncation = output_filter.is_truncated and not item.released_bytes
            if is_final or context.violation or is_unplayed_truncation:
                break
            if not context.with_audio:
                yield limiter.release_remainder()
            elif is_streaming:
                yield self._record_caption(limiter.release_approved())
            await self._wait_for_update()
        if not limiter.approved_text.strip():
            return
        if not (context.with_audio and output_filter.is_truncated):
            yield self._record_caption(limiter.release_remainder())
        elif not item.released_bytes:
            # The approved text's end in the audio is unknown, so synthesize it separately.
            yield Clause(limiter.approved_text, *await self._synthesize(limiter.approved_text))
        elif not context.violation:
            yield self._record_caption(limiter.release_until_pause())

    def _record_caption(self, clause: Clause) -> Clause:
        self._response.released_captions += clause.caption
        return clause

    async def _wait_for_update(self) -> None:
        self._response.raise_if_failed()
        has_text = any(item.text for item in self._response.items)
        with self._context.measure_stage("guards" if has_text else "first_token"):
            await self._response.wait_for_update()
        self._response.raise_if_failed()
