"""Filler audio, which covers a long silence or marks a cut, and stays out of the history."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

from cuecard.errors import ModelError
from cuecard.language.locale import get_locale
from cuecard.language.tokenizer import split_sentences
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.reply.tones import build_filler_tone
from cuecard_gateway.turns.events import ReplyState

MAX_SILENCE_SECONDS = 4
SYNTHESIS_TIMEOUT_SECONDS = 1
CUT_MARK = "—"
CUT_PAUSE_BYTES = REALTIME_SAMPLE_RATE // 4 * BYTES_PER_SAMPLE
_SENTENCE_BOUNDARY = re.compile(r"(\A|[.!?…。！？]\W*)\Z")  # noqa: RUF001


async def build_filler(
    previous_caption: str, context: GenerationContext, backend: Backend
) -> Clause:
    """Return the `waiting` line, or a tone in mid-sentence or if TTS is stalled too."""
    if _SENTENCE_BOUNDARY.search(previous_caption):
        line = f" {get_locale(context.language).lines['waiting'][0]}"
        with suppress(ModelError, TimeoutError):
            async with asyncio.timeout(SYNTHESIS_TIMEOUT_SECONDS):
                # Pass a copy, since synthesis overwrites the context's `backend_name` and `notice`.
                audio = await backend.synthesize_sentence(line, replace(context))
                return Clause(line, *audio, is_filler=True)
    return Clause("", build_filler_tone(), is_filler=True)


def build_cut_marker(model_caption: str, context: GenerationContext) -> Clause | None:
    """Return a dash and a tone if `model_caption` ends in mid-sentence."""
    if _SENTENCE_BOUNDARY.search(model_caption):
        return None
    fragment = split_sentences(model_caption)[-1]
    retained_caption = model_caption.rstrip().removesuffix(fragment).rstrip()
    retracted_count = len(model_caption) - len(retained_caption)
    pcm = build_filler_tone() + bytes(CUT_PAUSE_BYTES) if context.with_audio else b""
    return Clause(CUT_MARK, pcm, is_filler=True, retracted_characters=retracted_count)


def remove_fillers(reply: ReplyState) -> ReplyState:
    """Return `reply` as if no filler had played, since a model would copy it from its history."""
    if not reply.fillers:
        return reply
    text, played_ms = reply.played_text or "", reply.played_ms
    for filler in reversed(reply.fillers):
        text = text[: filler.caption_start] + text[filler.caption_end :]
        played_ms -= max(0, min(played_ms, filler.end_ms) - filler.start_ms)
    return replace(reply, played_text=text.lstrip(), played_ms=played_ms, fillers=[])
