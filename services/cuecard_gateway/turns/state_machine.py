"""The state machine for the lifecycle of a session's replies."""

from cuecard.ids import generate_id
from cuecard.messages.client_requests import (
    CancelRequested,
    ClientReady,
    PlaybackProgress,
    ReplyRequested,
    ResyncSession,
)
from cuecard.messages.cues import CueAvailable
from cuecard.messages.replies import ReplyCancelled, ReplyPaused, UserFinished, UserSpeaking
from cuecard.messages.scenario_changes import ScenarioSwitched
from cuecard.messages.sessions import VisitEnded
from cuecard.messages.speech_events import (
    AudioWorkerStarted,
    SpeechEnded,
    SpeechFinalized,
    SpeechPaused,
    SpeechStarted,
    SpeechSustained,
    Utterance,
)
from cuecard_gateway.turns.events import (
    AbortAction,
    CommitAction,
    CommitRejectedEvent,
    EmptyCueEvent,
    PrepareAction,
    RecordAction,
    ReleaseAction,
    ReplyPhase,
    ReplyState,
    SilenceTimeoutEvent,
    TurnAction,
    TurnEvent,
)


class TurnStateMachine:
    """Decides when a reply is drafted, released, committed, paused and aborted.

    It performs no I/O: `handle_event` takes an event and returns the actions to execute. A session
    has at most one reply at a time.
    """

    def __init__(self, session_id: str, *, drafts_enabled: bool) -> None:
        self._session_id = session_id
        self._drafts_enabled = drafts_enabled
        self._reply: ReplyState | None = None
        self._last_recorded_reply: ReplyState | None = None
        self._deferred_reply: ReplyState | None = None
        """A reply that is deferred until STT shows whether the current audio is speech."""
        self._is_client_ready = False
        self._speaking_turn_id: str | None = None
        """The turn whose speech has started and not yet ended."""
        self._stale_turn_id: str | None = None
        """A turn that began in a visit that has since ended. Its speech events are ignored."""
        self._is_cue_available = False
        self._is_speech_announced = False
        self._actions: list[TurnAction] = []

    @property
    def is_idle(self) -> bool:
        return self._reply is None and not self._speaking_turn_id

    @property
    def is_user_speaking(self) -> bool:
        return self._speaking_turn_id is not None

    @property
    def is_awaiting_transcript(self) -> bool:
        return self.is_user_speaking and self._reply is None

    def handle_event(self, event: TurnEvent) -> list[TurnAction]:
        reply, self._actions = self._reply, []
        match event:
            case SpeechStarted() | SpeechPaused() | SpeechEnded() if (
                event.turn == self._stale_turn_id
            ):
                pass
            case SpeechStarted():
                self._handle_speech_started(event.turn)
            case SpeechSustained() if reply and reply.is_paused and reply.played_text is not None:
                # A reply that has not played yet is aborted only by a transcript, never by noise.
                self._yield_to_user(event.turn)
            case SpeechPaused():
                self._handle_transcript(
                    event.turn, event.utterance, start_draft=self._drafts_enabled
                )
            case SpeechEnded():
                self._handle_speech_ended(event.turn, event.utterance)
            case SpeechFinalized() if reply and reply.turn_id == event.turn:
                self._advance_phase(ReplyPhase.COMMITTED)
            case AudioWorkerStarted() | ResyncSession() if self._speaking_turn_id:
                self._handle_speech_ended(self._speaking_turn_id, None)
            case AudioWorkerStarted() | ResyncSession():
                self._advance_phase(ReplyPhase.COMMITTED)
            case ReplyRequested():
                self._abort_reply_keeping_turn()
                self._deferred_reply = None
                self._start_reply(
                    ReplyState(event.turn, Utterance(text=event.text)), ReplyPhase.COMMITTED
                )
            case CancelRequested() if reply and reply.id == event.reply:
                self._abort_reply_keeping_turn()
            case PlaybackProgress():
                self._handle_playback_progress(event)
            case ClientReady() if not self._is_client_ready:
                self._is_client_ready = True
                self._start_or_defer_reply(ReplyState(generate_id("t"), None))
            case ScenarioSwitched():
                self._handle_scenario_switched(greets=event.greets)
            case VisitEnded():
                self._handle_visit_ended(greets=event.greets)
            case CueAvailable():
                self._is_cue_available = True
            case SilenceTimeoutEvent() if self.is_idle:
                self._start_reply(
                    ReplyState(generate_id("t"), None, after_silence=True), ReplyPhase.COMMITTED
                )
            case CommitRejectedEvent(is_same_visit=False):
                if reply is event.reply:
                    self._abort_reply()
            case CommitRejectedEvent() if not reply and event.reply.is_finished:
                self._restart_reply(event.reply)
            case CommitRejectedEvent() if reply:
                # Even if a greeting has replaced the reply, its utterance must not be lost.
                if reply is event.reply or (event.reply.utterance and not reply.utterance):
                    self._restart_reply(event.reply)
            case EmptyCueEvent() if reply is event.reply:
                self._reply = None
        if self._is_cue_available and self.is_idle:
            self._is_cue_available = False
            self._start_reply(ReplyState(generate_id("t"), None), ReplyPhase.COMMITTED)
        return self._actions

    def _handle_speech_started(self, turn_id: str) -> None:
        self._speaking_turn_id = turn_id
        reply = self._reply
        if reply and reply.phase is ReplyPhase.DRAFT:
            self._abort_reply()
        elif reply and reply.turn_id == turn_id and reply.played_text is None:
            self._yield_to_user(turn_id)  # Nothing has played yet, so this cannot be echo.
        elif reply:
            if reply.turn_id != turn_id:
                self._advance_phase(ReplyPhase.COMMITTED)
            self._set_paused(True)
        if self._reply is None:
            self._yield_to_user(turn_id)

    def _yield_to_user(self, turn_id: str) -> None:
        # Stock clients flush playback on `UserSpeaking`, so the reply is aborted first.
        if self._reply and self._reply.turn_id == turn_id:
            # The user resumed the same turn, so the two utterances will be merged.
            self._abort_reply(by_speech=True)
        else:
            self._abort_reply_keeping_turn(by_speech=True)
        if not self._is_speech_announced:
            self._is_speech_announced = True
            self._actions.append(UserSpeaking(session=self._session_id, turn=turn_id))

    def _handle_transcript(self, turn_id: str, utterance: Utterance, *, start_draft: bool) -> None:
        reply, self._deferred_reply = self._reply, None
        if reply and (reply.turn_id, reply.utterance) == (turn_id, utterance):
            return
        self._yield_to_user(turn_id)
        if start_draft:
            self._start_reply(ReplyState(turn_id, utterance), ReplyPhase.DRAFT)

    def _handle_speech_ended(self, turn_id: str, utterance: Utterance | None) -> None:
        self._speaking_turn_id = None
        if utterance:
            self._handle_transcript(turn_id, utterance, start_draft=True)
        if self._is_speech_announced:
            self._is_speech_announced = False
            text = utterance.text if utterance else None
            self._actions.append(UserFinished(session=self._session_id, turn=turn_id, text=text))
        if utterance:
            self._advance_phase(ReplyPhase.RELEASED)
        elif self._reply and self._reply.phase is ReplyPhase.DRAFT:
            self._abort_reply()
        self._set_paused(False)
        if deferred_reply := self._deferred_reply:
            self._deferred_reply = None
            self._start_or_defer_reply(deferred_reply)

    def _handle_playback_progress(self, event: PlaybackProgress) -> None:
        for reply in (self._reply, self._last_recorded_reply):
            if reply and reply.id == event.reply:
                previous_progress = (reply.played_text or "", reply.is_finished)
                reply.played_text, reply.is_finished = event.text, event.finished
                reply.played_ms, reply.stage_seconds = event.played_ms, event.stages
                if reply is self._reply:
                    self._record_if_finished()
                elif previous_progress != (event.text, event.finished):
                    self._actions.append(RecordAction(reply))

    def _handle_scenario_switched(self, *, greets: bool) -> None:
        reply = self._reply
        if reply and (reply.phase < ReplyPhase.COMMITTED or reply.played_text is None):
            self._restart_reply(reply)
        elif greets or not reply:  # Without a greeting to replace it, a reply may finish.
            self._abort_reply()
            self._start_or_defer_reply(self._deferred_reply or ReplyState(generate_id("t"), None))

    def _handle_visit_ended(self, *, greets: bool) -> None:
        latest_reply = self._reply or self._last_recorded_reply
        self._stale_turn_id = self._speaking_turn_id or (
            latest_reply.turn_id if latest_reply else None
        )
        self._deferred_reply, self._is_cue_available = None, greets
        self._abort_reply()
        if self._speaking_turn_id:
            self._handle_speech_ended(self._speaking_turn_id, None)

    def _restart_reply(self, old_reply: ReplyState) -> None:
        self._abort_reply()
        new_reply = ReplyState(old_reply.turn_id, old_reply.utterance)
        if old_reply.phase is ReplyPhase.COMMITTED:
            self._start_or_defer_reply(new_reply)
        else:
            self._start_reply(
                new_reply, ReplyPhase.DRAFT if self._speaking_turn_id else old_reply.phase
            )

    def _start_or_defer_reply(self, reply: ReplyState) -> None:
        if self._speaking_turn_id:
            self._deferred_reply = reply
        elif self._reply is None:
            self._start_reply(reply, ReplyPhase.COMMITTED)

    def _start_reply(self, reply: ReplyState, phase: ReplyPhase) -> None:
        self._reply = reply
        self._actions.append(PrepareAction(reply))
        self._advance_phase(phase)

    def _advance_phase(self, phase: ReplyPhase) -> None:
        reply = self._reply
        if reply and reply.phase < ReplyPhase.RELEASED <= phase:
            reply.phase = ReplyPhase.RELEASED
            self._actions.append(ReleaseAction(reply))
        if reply and reply.phase < ReplyPhase.COMMITTED <= phase:
            reply.phase = ReplyPhase.COMMITTED
            self._actions.append(CommitAction(reply))
            self._record_if_finished()

    def _set_paused(self, is_paused: bool) -> None:
        if (reply := self._reply) and reply.is_paused != is_paused:
            reply.is_paused = is_paused
            self._actions.append(
                ReplyPaused(session=self._session_id, reply=reply.id, paused=is_paused)
            )

    def _record_if_finished(self) -> None:
        if (reply := self._reply) and reply.is_finished and reply.phase is ReplyPhase.COMMITTED:
            self._reply, self._last_recorded_reply = None, reply
            self._actions.append(RecordAction(reply))

    def _abort_reply_keeping_turn(self, *, by_speech: bool = False) -> None:
        """Abort the reply, but first commit its turn if the client has already been shown it."""
        if self._reply and self._reply.phase is ReplyPhase.RELEASED:
            self._advance_phase(ReplyPhase.COMMITTED)
        self._abort_reply(by_speech=by_speech)

    def _abort_reply(self, *, by_speech: bool = False) -> None:
        reply, self._reply = self._reply, None
        if reply is None:
            return
        self._actions.append(AbortAction(reply))
        if reply.phase >= ReplyPhase.RELEASED:
            self._actions.append(
                ReplyCancelled(session=self._session_id, reply=reply.id, by_speech=by_speech)
            )
        if reply.phase is ReplyPhase.COMMITTED:
            self._last_recorded_reply = reply
            self._actions.append(RecordAction(reply))
