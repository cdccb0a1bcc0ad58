"""The fallback that is played when a reply cannot be generated."""

import asyncio
from contextlib import suppress

from cuecard.errors import ModelError
from cuecard.language.locale import get_locale
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.reply.tones import build_error_tone

SYNTHESIS_TIMEOUT_SECONDS = 1.5


async def build_fallback_clause(context: GenerationContext, backend: Backend) -> Clause:
    """Return the locale's `fault` line, with an error tone as its audio if TTS fails too."""
    line = f" {get_locale(context.language).lines['fault'][0]}"
    if not context.with_audio:
        return Clause(line, b"")
    with suppress(ModelError, TimeoutError):
        async with asyncio.timeout(SYNTHESIS_TIMEOUT_SECONDS):
            return Clause(line, *await backend.synthesize_sentence(line, context))
    return Clause(line, build_error_tone())
