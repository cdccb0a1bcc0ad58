"""The TTS client for any server that implements OpenAI's `/audio/speech` endpoint."""

import asyncio
import io
import re

import openai
import soundfile

from cuecard.errors import ModelError
from cuecard.inference.openai_client import ServerTimeoutError, build_error, translate_errors
from cuecard.inference.server_health import ServerHealth
from cuecard_gateway.tts.clause_audio import build_clause_audio
from cuecard_gateway.tts.protocol import SynthesizedAudio

TTS_SUBJECT = "The voice"
REQUEST_TIMEOUT_SECONDS = 10


class OpenAICompatibleTTS:
    """Requests each clause as a WAV file, within a deadline for the whole response."""

    language = None

    def __init__(
        self,
        client: openai.AsyncOpenAI,
        model: str,
        voice_name: str,
        timeout_seconds: float = REQUEST_TIMEOUT_SECONDS,
        health: ServerHealth | None = None,
    ) -> None:
        self._client = client
        self._model = model
        self._voice_name = voice_name
        self._timeout_seconds = timeout_seconds
        self._health = health or ServerHealth()

    async def synthesize(self, clause: str, language: str | None = None) -> SynthesizedAudio:
        if not re.search(r"\w", clause):
            return SynthesizedAudio()
        with self._health.record_outcome():
            wav = io.BytesIO(await self._request_wav(clause.strip()))
            try:
                samples, sample_rate = soundfile.read(wav, dtype="float32", always_2d=True)
            except soundfile.SoundFileError:
                raise ModelError("The speech server did not answer with a WAV file") from None
        return build_clause_audio(samples.mean(axis=1), sample_rate, clause)

    async def _request_wav(self, text: str) -> bytes:
        try:
            # The client's timeout applies to each read, so a slow response could exceed it.
            async with asyncio.timeout(self._timeout_seconds):
                with translate_errors(TTS_SUBJECT, self._client):
                    response = await self._client.audio.speech.create(
                        model=self._model,
                        voice=self._voice_name,
                        input=text,
                        response_format="wav",  # Raw PCM would not include its sample rate.
                    )
        except TimeoutError:
            cause = f"no answer in {self._timeout_seconds:g} s"
            raise build_error(TTS_SUBJECT, self._client, cause, ServerTimeoutError) from None
        return response.content
