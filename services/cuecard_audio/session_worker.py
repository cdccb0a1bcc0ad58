"""Converts one session's audio frames to speech events, and transcribes in the background."""

import asyncio
import time

from cuecard.cluster.session_host import SessionContext
from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.audio_input import (
    ClearAudio,
    CommitAudio,
    MicrophoneAudio,
    NothingToCommit,
    SpeakerAudio,
    StopCommandDetected,
)
from cuecard.messages.base import SessionMessage
from cuecard.messages.speech_events import (
    AudioWorkerStarted,
    ListeningContext,
    SetListeningContext,
    SpeechEnded,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import AUDIO_FRAME_AGE_SECONDS, ERRORS
from cuecard.observability.redaction import build_log_fields
from cuecard.settings import Settings
from cuecard_audio.endpointing.endpointer import FINALIZE_DELAY_SECONDS, Endpointer
from cuecard_audio.endpointing.transcript_filters import (
    is_backchannel,
    is_echo,
    list_plausible_backchannels,
)
from cuecard_audio.endpointing.turn_state import TranscriptionRequest
from cuecard_audio.preprocessing.vad import VoiceActivityDetector
from cuecard_audio.stt.protocol import EMPTY_TRANSCRIPT, STT, DecodingHints, Transcript

# Silence is measured in samples, so without a timeout a stalled client's turn would never end.
STALL_TIMEOUT_SECONDS = 1.5
PUSH_TO_TALK_STALL_TIMEOUT_SECONDS = 30
STALL_CHECK_INTERVAL_SECONDS = 0.25


class AudioSessionWorker:
    """Connects one session's inbox to the VAD, the endpointer and the STT model."""

    def __init__(
        self, context: SessionContext, vad: VoiceActivityDetector, stt: STT, settings: Settings
    ) -> None:
        self._context = context
        self._vad = vad
        self._stt = stt
        self._endpointer = Endpointer(
            context.session_id,
            ListeningContext(language=settings.language),
            settings.endpointing_scale,
        )
        self._streams_audio = settings.backend == "openai"
        self._next_sequence = 0
        self._stalled_seconds = 0.0
        self._transcription_task: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()
        self._has_turn = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        return self._endpointer.is_idle

    async def handle(self, message: SessionMessage) -> None:
        async with self._lock:
            match message:
                case MicrophoneAudio():
                    await self._process_frame(message)
                case SpeakerAudio():
                    self._vad.echo_reference.append_audio(message)
                case SetListeningContext(listening=listening):
                    self._endpointer.listening = listening
                case CommitAudio() if self.is_idle:
                    await self._context.send(NothingToCommit(session=message.session))
                case CommitAudio():
                    await self._finalize_turn()
                case ClearAudio():
                    await self._publish_events(self._endpointer.finalize_turn(discard=True))

    async def run(self) -> None:
        """Announce this worker, then finalize any turn whose client stops sending audio."""
        await self._context.send(AudioWorkerStarted(session=self._context.session_id))
        try:
            while True:
                if self.is_idle:
                    self._has_turn.clear()
                    await self._has_turn.wait()
                await asyncio.sleep(STALL_CHECK_INTERVAL_SECONDS)
                self._stalled_seconds += STALL_CHECK_INTERVAL_SECONDS
                is_stalled = self._stalled_seconds > self._stall_timeout_seconds
                if is_stalled and not (self.is_idle or self._lock.locked()):
                    async with self._lock:
                        await self._finalize_turn()
        finally:
            if self._transcription_task:
                self._transcription_task.cancel()

    @property
    def _stall_timeout_seconds(self) -> float:
        if self._endpointer.push_to_talk:
            return PUSH_TO_TALK_STALL_TIMEOUT_SECONDS
        return FINALIZE_DELAY_SECONDS if self._endpointer.is_finalizing else STALL_TIMEOUT_SECONDS

    async def _process_frame(self, frame: MicrophoneAudio) -> None:
        AUDIO_FRAME_AGE_SECONDS.observe(max(0, time.time() - frame.received_at))
        if frame.follows_pause and self.is_idle:
            self._endpointer.clear_audio_loss()
        elif frame.sequence != self._next_sequence:
            self._endpointer.record_audio_loss()
        self._next_sequence, self._stalled_seconds = frame.sequence + 1, 0
        self._endpointer.push_to_talk = frame.push_to_talk
        self._endpointer.interim_interval_seconds = frame.interim_interval_seconds
        for window in self._vad.process_frame(frame):
            events = self._endpointer.process_window(window)
            await self._publish_events(
                events + self._endpointer.drain_speech_audio() if self._streams_audio else events
            )
        if self._endpointer.is_turn_too_long:
            await self._finalize_turn()

    async def _finalize_turn(self) -> None:
        self._endpointer.force_pause()
        self._start_next_transcription()
        while self._endpointer.pending_request and self._transcription_task:
            await self._transcription_task
        await self._publish_events(self._endpointer.finalize_turn())

    async def _publish_events(self, events: list[SessionMessage]) -> None:
        self._start_next_transcription()
        for event in events:
            self._has_turn.set()
            if isinstance(event, SpeechEnded):
                event.decided_at = time.time()
            await self._context.send(event)

    def _start_next_transcription(self) -> None:
        """Start the next request, unless one is running.

        A superseded request returns early, or its result becomes an interim transcript.
        """
        if not self._transcription_task and (request := self._endpointer.get_next_request()):
            self._transcription_task = asyncio.create_task(self._transcribe(request))

    async def _transcribe(self, request: TranscriptionRequest) -> None:
        started_at, listening = time.monotonic(), self._endpointer.listening
        played_text, transcript = self._vad.echo_reference.recent_text, None
        backchannels = list_plausible_backchannels(request, played_text, listening.language)
        try:
            transcript = await self._stt.transcribe(
                request.samples,
                listening.language,
                lambda: self._endpointer.get_priority(request),
                DecodingHints(request.segment.draft_text, backchannels),
            )
        except Exception as error:
            ERRORS.labels("transcription").inc()
            log.error("transcription failed", **build_log_fields(error))
        if transcript and has_stop_command(transcript.text):
            await self._context.send(StopCommandDetected(session=self._context.session_id))
        if transcript and self._is_echo_or_backchannel(transcript, request, played_text):
            transcript = EMPTY_TRANSCRIPT
        self._transcription_task = None
        await self._publish_events(
            self._endpointer.handle_transcript(request, transcript, time.monotonic() - started_at)
        )

    def _is_echo_or_backchannel(
        self, transcript: Transcript, request: TranscriptionRequest, played_text: str
    ) -> bool:
        listening = self._endpointer.listening
        return not self._endpointer.push_to_talk and (
            is_echo(transcript.text, request, played_text, listening.language)
            or is_backchannel(transcript, request, listening)
        )
