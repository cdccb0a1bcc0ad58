"""Caches the audio of authored sentences, which are spoken repeatedly."""

from contextlib import suppress

from cachetools import LRUCache

from cuecard_gateway.tts.protocol import TTS, SynthesizedAudio

MAX_CACHE_BYTES = 64 * 2**20


class TTSCache:
    """An LRU cache of up to `MAX_CACHE_BYTES` of audio, which all sessions share."""

    def __init__(self) -> None:
        self._entries = LRUCache[tuple[TTS, str, str], SynthesizedAudio](
            MAX_CACHE_BYTES, lambda audio: len(audio.pcm)
        )

    async def get_or_synthesize(self, voice: TTS, sentence: str, language: str) -> SynthesizedAudio:
        key = (voice, sentence.strip(), language)
        if (audio := self._entries.get(key)) is None:
            audio = await voice.synthesize(sentence, language)
            with suppress(ValueError):  # The audio is larger than the whole cache.
                self._entries[key] = audio
        return audio
