"""Buffers one reply while it is a draft, and streams it to `web` once it is released."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from itertools import count

from structlog.contextvars import bind_contextvars

from cuecard.cluster.session_host import SessionContext
from cuecard.concurrency.tasks import open_task_group, run_in_background
from cuecard.errors import CuecardError
from cuecard.media.pcm import BYTES_PER_MS, REALTIME_SAMPLE_RATE
from cuecard.messages.avatar import ClauseSynthesized, Mood
from cuecard.messages.cues import Cue
from cuecard.messages.replies import ReplyAudio, ReplyEnded, ReplyStarted, TurnTiming
from cuecard.messages.speech_events import SpeechTiming
from cuecard.observability.logging import log
from cuecard.observability.metrics import BLOCKED_REPLIES, ERRORS
from cuecard.observability.redaction import build_log_fields
from cuecard_gateway.backends.protocol import Backend, Clause, GenerationContext
from cuecard_gateway.llm.background_scheduler import ActivityReporter
from cuecard_gateway.reply import filler
from cuecard_gateway.reply.fallback import build_fallback_clause
from cuecard_gateway.reply.generator import generate_clauses
from cuecard_gateway.turns.events import FillerSpan, ReplyState
from cuecard_gateway.turns.prompt_client import CueOrError

MAX_FRAME_BYTES = 2000 * BYTES_PER_MS
# Sent to the client instead of the cause, which can name servers and paths and is only logged.
REPLY_FAILURE_MESSAGE = "The agent could not make a reply. The next turn will try again."


@dataclass(frozen=True)
class TranscriptTiming:
    """When a spoken turn's transcript reached the gateway, and the latency of its input stages."""

    turn_id: str
    timing: SpeechTiming
    received_at: float


class ReplyStream:
    """Generates a reply's clauses, and sends them as audio frames once `released` is set."""

    def __init__(
        self,
        session: SessionContext,
        reply: ReplyState,
        transcript_timing: TranscriptTiming | None,
        context: GenerationContext,
        report_activity: ActivityReporter,
    ) -> None:
        self._session = session
        self._reply = reply
        self._report_activity = report_activity
        self._transcript_timing = transcript_timing
        self._created_at = time.monotonic()
        self._stage_seconds: dict[str, float] = {}
        self._clauses: asyncio.Queue[Clause | None] = asyncio.Queue()
        self._error: str | None = None
        self._clock = asyncio.get_running_loop().time
        self._silent_since = self._clock()
        """The time at which the audio sent so far ends, which may be in the future."""
        self._caption = ""
        self.released = asyncio.Event()
        self.context = context

    async def run(self, cue: CueOrError, backend: Backend) -> None:
        bind_contextvars(turn=self._reply.turn_id, reply=self._reply.id)
        async with open_task_group() as tasks:
            tasks.create_task(self._generate_clauses(cue, backend))
            await self.released.wait()
            async with run_in_background(self._fill_silences(backend)):
                await self._send_clauses(cue if isinstance(cue, Cue) else None)

    async def _fill_silences(self, backend: Backend) -> None:
        while self.context.with_audio:
            silent_since = self._silent_since
            await asyncio.sleep(silent_since + filler.MAX_SILENCE_SECONDS - self._clock())
            if silent_since != self._silent_since:
                continue
            clause = await filler.build_filler(self._caption, self.context, backend)
            if silent_since == self._silent_since and self._clauses.empty():
                self._clauses.put_nowait(clause)
            self._silent_since = max(self._silent_since, self._clock())

    async def _generate_clauses(self, cue: CueOrError, backend: Backend) -> None:
        cue_received_at, context = time.monotonic(), self.context
        try:
            if isinstance(cue, CuecardError):
                raise cue
            self._report_activity(self, bool(cue.messages))
            context.language, context.voice_name = cue.listening.language, cue.voice
            context.pronunciations = cue.pronunciations
            async with aclosing(generate_clauses(cue, context, backend)) as clauses:
                async for clause in clauses:
                    elapsed_seconds = time.monotonic() - cue_received_at
                    self._stage_seconds = self._stage_seconds or {
                        "prompt": cue_received_at - self._created_at,
                        **context.stage_seconds,
                        "first_audio": elapsed_seconds - sum(context.stage_seconds.values()),
                    }
                    starts_at = max(context.audio_ends_at, self._clock())
                    context.audio_ends_at = starts_at + len(clause.pcm) / BYTES_PER_MS / 1000
                    self._clauses.put_nowait(clause)
        except Exception as error:
            ERRORS.labels("reply").inc()
            log.error("reply failed", **build_log_fields(error))
            self._error = REPLY_FAILURE_MESSAGE
            self._clauses.put_nowait(await build_fallback_clause(context, backend))
        finally:
            self._report_activity(self, False)
            self._reply.violation = context.violation
        self._clauses.put_nowait(None)

    async def _send_clauses(self, cue: Cue | None) -> None:
        session_id, reply = self._session.session_id, self._reply
        await self._session.send(
            ReplyStarted(
                session=session_id,
                turn=reply.turn_id,
                reply=reply.id,
                paused=reply.is_paused,
                with_audio=self.context.with_audio,
            )
        )
        sequence_numbers, is_timing_due, sent_bytes = count(), True, 0
        while clause := await self._clauses.get():
            caption = clause.caption if self._caption else clause.caption.lstrip()
            self._record_clause(clause, caption, sent_bytes)
            timing = None
            # Latency is measured to the first real clause.
            if is_timing_due and not clause.is_filler:
                timing, is_timing_due = self._build_turn_timing(cue.scenario if cue else ""), False
            for offset in range(0, max(1, len(clause.pcm)), MAX_FRAME_BYTES):
                sequence = next(sequence_numbers)
                frame = ReplyAudio(
                    session=session_id,
                    reply=reply.id,
                    sequence=sequence,
                    sample_rate=REALTIME_SAMPLE_RATE,
                    pcm=clause.pcm[offset : offset + MAX_FRAME_BYTES],
                    caption="" if offset else caption,
                    clause_bytes=len(clause.pcm),
                    timing=None if offset else timing,
                )
                await self._session.send(frame)
                if self.context.with_avatar and not (offset and clause.phonemes):
                    await self._send_to_avatar(frame, clause, sent_bytes + offset, cue)
            sent_bytes += len(clause.pcm)
        if violation := self.context.violation:
            BLOCKED_REPLIES.labels(violation).inc()
        awaits_tool = bool(self.context.tool_call or (cue and cue.waits))
        await self._session.send(
            ReplyEnded(session=session_id, reply=reply.id, error=self._error, waits=awaits_tool)
        )

    def _record_clause(self, clause: Clause, caption: str, start_byte: int) -> None:
        start_ms, duration_ms = start_byte // BYTES_PER_MS, len(clause.pcm) // BYTES_PER_MS
        caption_start, self._caption = len(self._caption), self._caption + caption
        self._silent_since = max(self._silent_since, self._clock()) + duration_ms / 1000
        if clause.is_filler:
            caption_start = max(0, caption_start - clause.retracted_characters)
            span = FillerSpan(caption_start, len(self._caption), start_ms, start_ms + duration_ms)
            self._reply.fillers.append(span)

    async def _send_to_avatar(
        self, frame: ReplyAudio, clause: Clause, start_byte: int, cue: Cue | None
    ) -> None:
        message = ClauseSynthesized(
            **frame.model_dump(include={"session", "reply", "sequence", "sample_rate", "caption"}),
            pcm=b"" if clause.phonemes else frame.pcm,
            start_ms=start_byte / BYTES_PER_MS,
            clause_ms=len(clause.pcm) / BYTES_PER_MS,
            phonemes=list(clause.phonemes),
            mood=cue.mood if cue and not self._error else Mood(verdict="fault"),
        )
        await self._session.send(message)

    def _build_turn_timing(self, scenario: str) -> TurnTiming | None:
        if not self._stage_seconds:  # The fallback line does not count as a reply.
            return None
        stage_seconds, voiced_at = self._stage_seconds, None
        if self._transcript_timing:
            speech_timing = self._transcript_timing.timing
            # Idle time after the transcript arrived was spent waiting for the end of the turn.
            idle_seconds = (
                time.monotonic() - self._transcript_timing.received_at - sum(stage_seconds.values())
            )
            input_stage_seconds = {
                "end_of_turn": speech_timing.pause_seconds + max(0, idle_seconds),
                "transcription": speech_timing.transcription_seconds,
            }
            stage_seconds, voiced_at = input_stage_seconds | stage_seconds, speech_timing.voiced_at
        return TurnTiming(
            voiced_at=voiced_at,
            stages=stage_seconds,
            scenario=scenario,
            backend=self.context.backend_name,
        )
