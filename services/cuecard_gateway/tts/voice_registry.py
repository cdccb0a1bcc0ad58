"""Selects the TTS voice for a scenario."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from cuecard.concurrency.tasks import start_in_daemon_thread
from cuecard.errors import ModelError
from cuecard.observability.logging import log
from cuecard_gateway.tts.protocol import TTS

MAX_LOADED_VOICES = 8
LOAD_TIMEOUT_SECONDS = 3
RETRY_INTERVAL_SECONDS = 300


@dataclass(frozen=True)
class _LoadAttempt:
    started_at: float
    voice: asyncio.Future[TTS | None]


class VoiceRegistry:
    """Loads voices on demand into an LRU cache, and falls back to the default voice."""

    def __init__(
        self, default_voice: TTS, default_name: str, load_voice: Callable[[str], TTS]
    ) -> None:
        self._default_voice = default_voice
        self._default_name = default_name
        self._load_voice = load_voice
        self._attempts = LRUCache[str, _LoadAttempt](MAX_LOADED_VOICES)

    async def select_voice(self, name: str | None, language: str) -> tuple[TTS, str | None]:
        """Return a voice, and a notice for the client if it does not match `name` or `language`."""
        voice, notice = self._default_voice, None
        if name and name != self._default_name:
            if named_voice := await self._get_voice(name):
                voice = named_voice
            else:
                notice = f"The voice {name} is not available, so the default voice is used."
        if voice.language not in (None, language) and not notice:
            notice = (
                f"There is no voice for the language '{language}', so one for "
                f"'{voice.language}' reads it, with a strong accent. The captions are exact."
            )
        return voice, notice

    async def _get_voice(self, name: str) -> TTS | None:
        """Return the voice, or None if it failed or is still loading in the background.

        Callers wait only during the first `LOAD_TIMEOUT_SECONDS` of a load.
        """
        now, attempt = asyncio.get_running_loop().time(), self._attempts.get(name)
        has_failed = attempt and attempt.voice.done() and attempt.voice.result() is None
        if attempt is None or (has_failed and now - attempt.started_at > RETRY_INTERVAL_SECONDS):
            voice = asyncio.wrap_future(start_in_daemon_thread(lambda: self._try_load_voice(name)))
            attempt = self._attempts[name] = _LoadAttempt(now, voice)
        if not attempt.voice.done():
            timeout = max(0, attempt.started_at + LOAD_TIMEOUT_SECONDS - now)
            await asyncio.wait([attempt.voice], timeout=timeout)
        return attempt.voice.result() if attempt.voice.done() else None

    def _try_load_voice(self, name: str) -> TTS | None:
        try:
            return self._load_voice(name)
        except ModelError as error:
            log.warning("voice load failed", cause=str(error))
            return None
