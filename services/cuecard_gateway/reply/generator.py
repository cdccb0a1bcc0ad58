"""Generates a cue's clauses in order: the authored line, the LLM's output, then the closing."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from cuecard.errors import ModelError
from cuecard.messages.cues import Cue
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.reply.filler import build_cut_marker
from cuecard_gateway.reply.tones import build_error_tone
from cuecard_gateway.text.clause_splitter import SENTENCE_WORD_LIMITS, ClauseSplitter

TTS_FAILURE_NOTICE = "The agent's voice is not working just now. Its words are in the captions."


async def generate_clauses(
    cue: Cue, context: GenerationContext, backend: Backend
) -> AsyncGenerator[Clause]:
    for sentence in _split_line(cue.line):
        yield await _synthesize_authored(sentence, context, backend)
    closing, model_caption, model_error, has_output = cue.closing, "", None, False
    if cue.messages:
        try:
            async with aclosing(backend.generate_reply(cue, context)) as clauses:
                async for clause in clauses:
                    model_caption += clause.caption
                    has_output = True
                    yield clause
        except ModelError as error:
            model_error = error
        if (model_error or context.violation) and (
            marker := build_cut_marker(model_caption, context)
        ):
            yield marker
        if model_error:
            if not closing:
                raise model_error
            # The cue has enough authored lines to continue without the LLM.
            ERRORS.labels("reply").inc()
            log.error("LLM generation failed", cause=str(model_error))
            closing = cue.build_closing(is_output_complete=False)
        elif cue.offer and context.tool_call:
            closing = "" if has_output else cue.offer.waiting
        else:
            closing = cue.build_closing(is_output_complete=has_output and not context.violation)
    for sentence in _split_line(closing):
        yield await _synthesize_authored(sentence, context, backend)


def _split_line(line: str) -> list[str]:
    splitter = ClauseSplitter(SENTENCE_WORD_LIMITS)
    return [*splitter.push_text(f" {line.strip()}"), *splitter.flush()] if line.strip() else []


async def _synthesize_authored(
    sentence: str, context: GenerationContext, backend: Backend
) -> Clause:
    """Synthesize an authored sentence, or return its caption with an error tone if TTS fails.

    The caption is always sent, because it may be a question or help for a user in distress.
    """
    if not context.with_audio or context.notice == TTS_FAILURE_NOTICE:
        return Clause(sentence, b"")
    try:
        return Clause(sentence, *await backend.synthesize_sentence(sentence, context))
    except ModelError as error:
        ERRORS.labels("reply").inc()
        log.error("speech synthesis failed", cause=str(error))
        context.notice = TTS_FAILURE_NOTICE
        return Clause(sentence, build_error_tone())
