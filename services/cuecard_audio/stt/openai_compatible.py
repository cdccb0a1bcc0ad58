"""Implements STT with any server that has OpenAI's transcription endpoint."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Self

import openai
import soundfile

from cuecard.concurrency.adaptive_timeout import AdaptiveTimeout
from cuecard.concurrency.tasks import TaskSpawner, open_task_spawner
from cuecard.errors import ModelError
from cuecard.inference.openai_client import (
    CONNECT_TIMEOUT_SECONDS,
    ServerTimeoutError,
    build_error,
    translate_errors,
)
from cuecard.inference.server_health import ServerHealth
from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.stt.protocol import (
    EMPTY_TRANSCRIPT,
    NO_HINTS,
    DecodingHints,
    Priority,
    Transcript,
    build_transcript,
    get_final_priority,
)

COMPONENT_NAME = "Transcription"
MIN_TIMEOUT_SECONDS = 5
MAX_TIMEOUT_SECONDS = 15
REQUEST_TIMEOUT_SECONDS = 120
"""An overdue request stays open this long, since the server may be loading its model."""
POLL_INTERVAL_SECONDS = 1
LANGUAGE_LIST_MODEL_PREFIXES = ("gpt-transcribe", "gpt-live-transcribe")


class OpenAICompatibleSTT:
    """Transcribes over HTTP, with a timeout that adapts to the server's response times."""

    def __init__(
        self,
        client: openai.AsyncOpenAI,
        model: str,
        language: str,
        health: ServerHealth,
        spawn: TaskSpawner,
    ) -> None:
        self._client = client
        self._model = model
        self._language = language
        self._spawn = spawn
        self._timeout = AdaptiveTimeout(MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS)
        self.health = health

    @classmethod
    @asynccontextmanager
    async def open(
        cls, client: openai.AsyncOpenAI, model: str, language: str
    ) -> AsyncIterator[Self]:
        async with (
            client,
            ServerHealth.open(COMPONENT_NAME, client) as health,
            open_task_spawner() as spawn,
        ):
            yield cls(client, model, language, health, spawn)

    async def transcribe(
        self,
        samples: Samples,
        language: str | None = None,
        get_priority: Callable[[], Priority] = get_final_priority,
        hints: DecodingHints = NO_HINTS,
    ) -> Transcript:
        if get_priority() is not Priority.FINAL:
            return EMPTY_TRANSCRIPT
        request = self._spawn(self._send_request(samples, language or self._language))
        clock, timeout = asyncio.get_running_loop().time, self._timeout.seconds
        deadline = clock() + timeout
        while (remaining_seconds := deadline - clock()) > 0:
            await asyncio.wait([request], timeout=min(remaining_seconds, POLL_INTERVAL_SECONDS))
            if request.done():
                if isinstance(outcome := request.result(), ModelError):
                    raise outcome
                assert isinstance(outcome, Transcript)
                return outcome
            if get_priority() is not Priority.FINAL:  # This request is blocking the next one.
                return EMPTY_TRANSCRIPT
        cause = f"no answer in {timeout:.0f} s"
        error = build_error(COMPONENT_NAME, self._client, cause, ServerTimeoutError)
        self.health.record_failure(error)
        raise error

    async def _send_request(self, samples: Samples, language: str) -> Transcript | ModelError:
        """Return a failure instead of raising it, since the caller may have stopped waiting."""
        soundfile.write(wav := io.BytesIO(), samples, SAMPLE_RATE, format="WAV", subtype="PCM_16")
        uses_language_list = self._model.startswith(LANGUAGE_LIST_MODEL_PREFIXES)
        clock = asyncio.get_running_loop().time
        started_at = clock()
        try:
            with self.health.record_outcome(), translate_errors(COMPONENT_NAME, self._client):
                response = await self._client.audio.transcriptions.create(
                    file=("speech.wav", wav.getvalue()),
                    model=self._model,
                    language=openai.omit if uses_language_list else language,
                    languages=[language] if uses_language_list else openai.omit,
                    response_format="json",
                    timeout=openai.Timeout(
                        REQUEST_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS
                    ),
                )
                text = response.text.strip()
        except ModelError as error:
            return error
        self._timeout.record_wait(clock() - started_at)
        # The API returns no end probability, so final punctuation counts as 1.
        return build_transcript(text, text.endswith((".", "?", "!")))
