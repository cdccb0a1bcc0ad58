"""The gateway's worker for one session."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from cuecard.cluster.session_host import SessionContext
from cuecard.concurrency.tasks import Job, TaskSpawner, open_task_group
from cuecard.errors import ModelError
from cuecard.messages.base import SessionMessage
from cuecard.messages.client_requests import ClientReady, ReplyRequested, ResyncSession
from cuecard.messages.cues import Cue, Trigger
from cuecard.messages.replies import ClientNotice
from cuecard.messages.scenario_changes import ScenarioSwitched
from cuecard.messages.sessions import VisitEnded
from cuecard.messages.speech_events import (
    AudioWorkerStarted,
    InterimTranscript,
    SetListeningContext,
    SpeechAudio,
    SpeechPaused,
)
from cuecard.messages.tools import ChatMessage
from cuecard.observability.logging import log
from cuecard.runtime.context import Runtime
from cuecard_gateway.backends.protocol import Backend, GenerationContext
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.llm.background_scheduler import ActivityReporter
from cuecard_gateway.reply.filler import remove_fillers
from cuecard_gateway.reply.stream import ReplyStream, TranscriptTiming
from cuecard_gateway.turns.events import (
    AbortAction,
    CommitAction,
    CommitRejectedEvent,
    EmptyCueEvent,
    PrepareAction,
    RecordAction,
    ReleaseAction,
    ReplyState,
    SilenceTimeoutEvent,
    TurnEvent,
)
from cuecard_gateway.turns.prompt_client import CueOrError, PromptClient
from cuecard_gateway.turns.state_machine import TurnStateMachine


@dataclass(frozen=True)
class _ReplyHandle:
    trigger: Trigger
    cue_task: asyncio.Task[CueOrError]
    stream: ReplyStream
    stream_task: asyncio.Task[object]


class GatewaySessionWorker:
    """Passes a session's messages to its `TurnStateMachine`, and executes the actions."""

    _tasks: asyncio.TaskGroup

    def __init__(
        self,
        session: SessionContext,
        create_backend: Callable[[TaskSpawner], Backend],
        moderation_client: ModerationClient,
        runtime: Runtime,
        report_activity: ActivityReporter,
    ) -> None:
        settings, self._clock = runtime.settings, runtime.clock
        self._session = session
        self._report_activity = report_activity
        self._language = settings.language
        self._state_machine = TurnStateMachine(session.session_id, drafts_enabled=settings.drafts)
        self._prompt_client = PromptClient(session, moderation_client)
        self._backend = create_backend(self._spawn)
        self._running = asyncio.Event()
        self._wants_audio, self._wants_avatar = True, False
        self._transcript_timing: TranscriptTiming | None = None
        self._reply_request: ReplyRequested | None = None
        self._current_reply: _ReplyHandle | None = None
        self._committed_cue: Cue | None = None
        self._silence_timer: asyncio.Task[object] | None = None
        self._last_notice: str | None = None

    @property
    def is_idle(self) -> bool:
        return self._state_machine.is_idle and self._prompt_client.is_idle

    async def run(self) -> None:
        try:
            async with open_task_group() as self._tasks:
                self._running.set()
                self._spawn(self._backend.run(lambda: self.is_idle))
                await self._prompt_client.reconcile_overdue_work(lambda: self.is_idle)
        finally:
            self._running.clear()
            self._report_activity(self, False)

    async def handle(self, message: SessionMessage) -> None:
        await self._running.wait()
        match message:
            case SpeechAudio():
                self._backend.push_audio(message)
                return
            case VisitEnded():
                self._backend.reset_conversation()
                # Otherwise its silence timeout would start a reply after the visitor has left.
                self._committed_cue = None
            case ClientReady():
                self._wants_audio, self._wants_avatar = message.wants_audio, message.wants_avatar
            case ReplyRequested():
                self._reply_request = message
            case SpeechPaused():
                self._transcript_timing = TranscriptTiming(
                    message.turn, message.timing, time.monotonic()
                )
            case InterimTranscript() if self._state_machine.is_awaiting_transcript:
                self._spawn(self._prefill_cache(message.text))
            case AudioWorkerStarted():
                await self._send_listening_context()
        await self._dispatch_event(message)
        if isinstance(message, ResyncSession | ScenarioSwitched):
            # The wait also paces a scenario change that applies to many sessions.
            await self._prompt_client.flush_requests()

    async def _dispatch_event(self, event: TurnEvent) -> None:
        # Start all tasks before sending any message, so that no other event can interleave.
        outgoing_messages = []
        for action in self._state_machine.handle_event(event):
            match action, self._current_reply:
                case PrepareAction(reply), _:
                    self._current_reply = self._prepare_reply(reply)
                case ReleaseAction(), _ReplyHandle() as current:
                    current.stream.released.set()
                case CommitAction(reply), _ReplyHandle() as current:
                    self._spawn(self._commit_turn(reply, current))
                case AbortAction(), _ReplyHandle() as current:
                    current.stream_task.cancel()
                case RecordAction(reply), _:
                    history_reply = remove_fillers(reply)
                    self._backend.record_reply(history_reply)
                    self._spawn(self._record_reply(history_reply))
                case SessionMessage() as message, _:
                    outgoing_messages.append(message)
        self._report_activity(self, self._running.is_set() and self._state_machine.is_user_speaking)
        self._update_silence_timer()
        for message in outgoing_messages:
            await self._session.send(message)

    def _prepare_reply(self, reply: ReplyState) -> _ReplyHandle:
        trigger = Trigger(
            turn=reply.turn_id,
            utterance=reply.utterance,
            silence=reply.after_silence,
            at=self._clock.now(),
        )
        cue_task = self._tasks.create_task(self._prompt_client.request_cue(trigger))
        timing, request = self._transcript_timing, self._reply_request
        timing = timing if timing and timing.turn_id == reply.turn_id else None
        request = request if request and request.turn == reply.turn_id else None
        with_audio = request.with_audio if request else self._wants_audio
        context = GenerationContext(reply.id, with_audio, self._language, self._wants_avatar)
        stream = ReplyStream(self._session, reply, timing, context, self._report_activity)

        async def run_stream() -> None:
            # Shielded, because the commit needs the cue even if the reply is aborted.
            cue = await asyncio.shield(cue_task)
            if isinstance(cue, Cue) and cue.is_empty and reply.utterance is None:
                await self._dispatch_event(EmptyCueEvent(reply))
                if self._state_machine.is_idle:
                    await self._prefill_cache()
                return
            await stream.run(cue, self._backend)
            await self._send_notice(stream.context.notice)
            if isinstance(cue, Cue) and not cue.messages:
                # While an authored line plays, the LLM has time to prefill a new scenario.
                self._spawn(self._prefill_cache())

        return _ReplyHandle(trigger, cue_task, stream, self._spawn(run_stream()))

    async def _commit_turn(self, reply: ReplyState, handle: _ReplyHandle) -> None:
        result = await self._prompt_client.commit_turn(reply.id, handle.trigger, handle.cue_task)
        if result and not result.committed:
            await self._dispatch_event(CommitRejectedEvent(reply, is_same_visit=result.same_visit))
        elif result and isinstance(cue := handle.cue_task.result(), Cue):
            previous_cue, self._committed_cue = self._committed_cue, cue
            self._update_silence_timer()
            if previous_cue is None or previous_cue.listening != cue.listening:
                await self._send_listening_context()
            if cue.offer:
                await asyncio.wait([handle.stream_task])
                if call := handle.stream.context.tool_call:
                    await self._prompt_client.propose_tool_call(reply.id, call)

    async def _record_reply(self, reply: ReplyState) -> None:
        # A prefill would compete with the next turn's STT.
        with_prefix = self._backend.supports_prefill and self._state_machine.is_idle
        prefix = await self._prompt_client.record_reply(reply, with_prefix=with_prefix)
        if self._state_machine.is_idle:
            await self._prefill_prefix(prefix)

    async def _send_listening_context(self) -> None:
        if cue := self._committed_cue:
            await self._session.send(
                SetListeningContext(session=self._session.session_id, listening=cue.listening)
            )

    async def _send_notice(self, notice: str | None) -> None:
        if notice and notice != self._last_notice:
            log.warning("reply degraded", notice=notice)
            await self._session.send(ClientNotice(session=self._session.session_id, message=notice))
        self._last_notice = notice

    def _update_silence_timer(self) -> None:
        async def emit_timeout(timeout_seconds: float) -> None:
            await asyncio.sleep(timeout_seconds)
            self._silence_timer = None
            await self._dispatch_event(SilenceTimeoutEvent())

        # A text-only session has no silence timeout.
        timeout_seconds = (
            self._committed_cue and self._wants_audio and self._committed_cue.silence_seconds
        )
        if timeout_seconds and self._state_machine.is_idle:
            self._silence_timer = self._silence_timer or self._spawn(emit_timeout(timeout_seconds))
        elif self._silence_timer:
            self._silence_timer.cancel()
            self._silence_timer = None

    async def _prefill_cache(self, interim_transcript: str = "") -> None:
        if self._backend.supports_prefill:
            prefix = await self._prompt_client.request_prompt_prefix(interim_transcript)
            await self._prefill_prefix(prefix, is_user_speaking=bool(interim_transcript))

    async def _prefill_prefix(
        self, prefix: list[ChatMessage], *, is_user_speaking: bool = False
    ) -> None:
        try:
            if prefix:
                await self._backend.prefill_cache(prefix, is_user_speaking=is_user_speaking)
        except ModelError as error:
            log.warning("cache prefill failed", cause=str(error))

    def _spawn(self, job: Job) -> asyncio.Task[object]:
        return self._tasks.create_task(job)
