"""Runs transcriptions one at a time on a dedicated thread. A final one preempts an interim one."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from faster_whisper.tokenizer import Tokenizer

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.stt.protocol import (
    EMPTY_TRANSCRIPT,
    NO_HINTS,
    DecodingHints,
    Priority,
    Transcript,
    get_final_priority,
)

MAX_TOKENS_PER_SECOND = 8
MAX_TOKENS = 224


class _PreemptedError(Exception):
    """An interim transcription was stopped so that a final one can start."""


@dataclass(frozen=True, eq=False)
class TranscriptionJob:
    """One request to transcribe `samples`. Its priority can change while it waits or runs."""

    samples: Samples
    tokenizer: Tokenizer
    get_priority: Callable[[], Priority] = get_final_priority
    hints: DecodingHints = NO_HINTS

    @property
    def is_final(self) -> bool:
        return self.get_priority() is Priority.FINAL

    @property
    def max_tokens(self) -> int:
        return min(
            MAX_TOKENS, 12 + math.ceil(MAX_TOKENS_PER_SECOND * len(self.samples) / SAMPLE_RATE)
        )


class JobQueue:
    """Runs `transcribe_blocking` on each job. It must call `check_preemption` between steps."""

    def __init__(self, transcribe_blocking: Callable[[TranscriptionJob], Transcript]) -> None:
        self._transcribe_blocking = transcribe_blocking
        self._executor = ThreadPoolExecutor(1, "whisper")
        self._jobs: frozenset[TranscriptionJob] = frozenset()
        """The queued and running jobs. The set is immutable, because both threads read it."""

    async def run_job(self, job: TranscriptionJob) -> Transcript:
        """Return the job's transcript, or an empty one if the job is preempted."""
        self._jobs |= {job}
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._executor, self._transcribe_blocking, job)
        except _PreemptedError:
            return EMPTY_TRANSCRIPT
        finally:
            self._jobs -= {job}

    def check_preemption(self, job: TranscriptionJob) -> None:
        priority = job.get_priority()
        if priority is Priority.OBSOLETE or (
            priority is Priority.INTERIM and any(other.is_final for other in self._jobs)
        ):
            raise _PreemptedError
