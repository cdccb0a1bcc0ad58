"""Translates between a client's Realtime events and its session's bus messages."""

from collections.abc import Callable
from functools import partial

from cuecard.clock import Clock
from cuecard.ids import generate_id
from cuecard.media.pcm import BYTES_PER_MS, BYTES_PER_SAMPLE
from cuecard.messages.audio_input import ClearAudio, CommitAudio, NothingToCommit
from cuecard.messages.base import Message, SessionMessage
from cuecard.messages.client_requests import ClientReady, ReplyRequested
from cuecard.messages.replies import (
    ClientNotice,
    ReplyAudio,
    ReplyCancelled,
    ReplyEnded,
    ReplyPaused,
    ReplyStarted,
    UserFinished,
    UserSpeaking,
)
from cuecard.messages.scenario_changes import ScenarioStarted
from cuecard.messages.sessions import LessonProgress, ProgressUpdated, VisitStarted
from cuecard_web.media.input_batcher import InputBatcher
from cuecard_web.media.playback_reporter import PlaybackReporter
from cuecard_web.media.playout_controller import PlayoutController
from cuecard_web.media.playout_metrics import record_playout_metrics
from cuecard_web.realtime.protocol import client_events as client
from cuecard_web.realtime.protocol.client_events import MAX_TEXT_CHARACTERS, ClientError
from cuecard_web.realtime.protocol.server_events import ServerEventWriter, SessionConfig
from cuecard_web.resources import ProgressResource


class ConversationHandler:
    """Handles one session's audio input, typed input and replies."""

    def __init__(
        self,
        config: SessionConfig,
        clock: Clock,
        events: ServerEventWriter,
        publish: Callable[[Message], None],
    ) -> None:
        self.config = config
        self._input_batcher = InputBatcher(config, clock, publish)
        self.reporter = PlaybackReporter(config.id, publish)
        self.playout = PlayoutController(
            events.handle_playout_event,
            self._input_batcher.handle_playout_event,
            partial(record_playout_metrics, clock, events),
            self.reporter.handle_playout_event,
        )
        self._events = events
        self._publish = publish
        self._is_user_speaking = False
        self._audio_seconds = 0.0
        self._typed_text = ""
        self._speech_start_seconds = 0.0
        self._spoken_item_id: str | None = None
        self._is_speech_pending = False
        self._pending_request: ReplyRequested | None = None
        self._progress: LessonProgress | None = None

    @property
    def is_between_turns(self) -> bool:
        return not (self.is_responding or self._is_speech_pending or self._typed_text)

    @property
    def is_responding(self) -> bool:
        return bool(self.playout.active_reply or self._pending_request)

    def handle_gateway_assigned(self) -> None:
        self.playout.cancel_reply(is_lost=True)
        self.resync_state()

    def resync_state(self) -> None:
        self.playout.resume_reply()  # The message that resumes it may have been lost.
        if self.reporter.last_report and not self.playout.active_reply:
            self._publish(self.reporter.last_report)
        self._publish_client_options()
        if self._pending_request:
            self._publish(self._pending_request)

    def process_audio(self, pcm: bytes) -> None:
        self._audio_seconds += len(pcm) / BYTES_PER_SAMPLE / self.config.input_rate
        self._input_batcher.add_microphone_audio(
            pcm,
            is_user_speaking=self._is_user_speaking,
            is_replying=bool(self.playout.active_reply),
        )

    def start_typed_turn(self, turn_id: str, message: client.SendMessage) -> None:
        if displayed := message.displayed:
            self.playout.mark_caption_played(displayed.item_id, displayed.characters)
        self._events.emit_typed_item(message.id, message.text)
        self._is_speech_pending = False
        self._send_reply_request(turn_id, message.text, with_audio=self.config.is_audio_enabled)

    def request_continuation(self) -> None:
        """Request a reply without user input, unless one is already pending."""
        if not self.is_responding:
            self._send_reply_request(generate_id("t"), "", with_audio=self.config.is_audio_enabled)

    def emit_progress(self, progress: LessonProgress) -> None:
        self._progress = progress
        self._events.emit(
            "cuecard.progress", **ProgressResource.model_validate(progress).model_dump()
        )

    def handle_client_event(self, event: client.ClientEvent) -> None:
        session_id = self.config.id
        if isinstance(event, client.CommitBuffer | client.ClearBuffer | client.UpdateSession):
            self._input_batcher.flush()
        match event:
            case client.CommitBuffer():
                self._is_speech_pending = True
                self._publish(CommitAudio(session=session_id))
            case client.ClearBuffer():
                self._publish(ClearAudio(session=session_id))
                self._events.emit("input_audio_buffer.cleared")
            case client.UpdateSession():
                self._update_session(event.session)
            case client.CreateItem():
                self._append_typed_text(event.item)
            case client.CreateResponse():
                self._request_reply(event.response or client.SessionOptions())
            case client.CancelResponse():
                self._cancel_reply(event.response_id)
            case client.Ping():
                self._events.emit("cuecard.pong")
            case client.TruncateItem():
                self._truncate_reply(event.item_id, event.audio_end_ms)

    def handle_service_message(self, message: SessionMessage) -> None:
        request = self._pending_request
        if request and isinstance(message, ReplyStarted) and message.turn == request.turn:
            self._pending_request = None
        match message:
            case ReplyAudio() | ReplyStarted() | ReplyEnded() | ReplyPaused() | ReplyCancelled():
                self.playout.handle_reply_message(message)
            case UserSpeaking():
                self._pending_request, self._is_user_speaking = None, True
                self._speech_start_seconds, self._is_speech_pending = self._audio_seconds, True
                self._events.emit(
                    "input_audio_buffer.speech_started",
                    item_id=message.turn,
                    audio_start_ms=round(self._audio_seconds * 1000),
                )
            case UserFinished():
                self._handle_speech_finished(message)
            case NothingToCommit():
                self._is_speech_pending = False
                self._events.emit_error(
                    "input_audio_buffer_commit_empty", "There is no speech to commit."
                )
            case ClientNotice():
                self._events.emit("cuecard.notice", message=message.message)
            case VisitStarted():
                self._typed_text, self.config.scenario = "", message.scenario
                self.config.visit = message.visit
                self._events.emit(
                    "cuecard.visit",
                    visit=message.visit,
                    user=message.user,
                    name=message.name,
                    scenario=message.scenario,
                )
                # `prompt` sends a visit's progress before the visit, and only if it differs.
                if self._progress:
                    self.emit_progress(self._progress)
            case ProgressUpdated():
                self.emit_progress(message.progress)
            case ScenarioStarted():
                self.config.scenario = message.scenario
                self._events.emit_scenario(message)

    def _cancel_reply(self, reply_id: str | None) -> None:
        if (reply := self.playout.active_reply) is None or reply_id not in (None, reply.id):
            raise ClientError("response_cancel_not_active", "There is no such response to cancel.")
        self.playout.cancel_reply()

    def _truncate_reply(self, item_id: str, end_ms: int) -> None:
        if not self.playout.truncate_reply(item_id, end_ms * BYTES_PER_MS):
            raise ClientError("item_not_found", "Only the latest reply can be truncated.")
        self._events.emit(
            "conversation.item.truncated", item_id=item_id, content_index=0, audio_end_ms=end_ms
        )

    def _publish_client_options(self) -> None:
        config = self.config
        self._publish(
            ClientReady(
                session=config.id,
                wants_audio=config.is_audio_enabled,
                wants_avatar=config.is_avatar_enabled,
            )
        )

    def _handle_speech_finished(self, turn: UserFinished) -> None:
        self._is_user_speaking = self._is_speech_pending = False
        self._events.emit(
            "input_audio_buffer.speech_stopped",
            item_id=turn.turn,
            audio_end_ms=round(self._audio_seconds * 1000),
        )
        # The user continued, so the whole turn replaces the partial one.
        if self._spoken_item_id == turn.turn:
            self._events.emit("conversation.item.deleted", item_id=turn.turn)
        self._spoken_item_id = None if turn.text is None else turn.turn
        if turn.text is not None:
            self._events.emit_spoken_item(
                turn.turn, turn.text, self._audio_seconds - self._speech_start_seconds
            )

    def _update_session(self, options: client.SessionOptions) -> None:
        if "turn_detection" in options.audio.input.model_fields_set:
            self.config.push_to_talk = options.audio.input.turn_detection is None
        if options.audio.input.format:
            self.config.input_rate = options.audio.input.format.rate
        if options.output_modalities:
            self.config.is_audio_enabled = options.output_modalities == ("audio",)
            self._publish_client_options()
        self._events.emit_session("updated", self.config)
        _reject_overrides(options)

    def _append_typed_text(self, item: client.UserItem) -> None:
        text = " ".join(part.text for part in item.content).strip()
        if not text:
            raise ClientError("invalid_value", "The item has no text.")
        if len(self._typed_text) + len(text) > MAX_TEXT_CHARACTERS:
            message = f"A turn may have at most {MAX_TEXT_CHARACTERS} characters."
            raise ClientError("invalid_value", message)
        self._typed_text = f"{self._typed_text}\n{text}".lstrip()
        self._events.emit_typed_item(item.id or generate_id("i"), text)

    def _request_reply(self, options: client.SessionOptions) -> None:
        text, self._typed_text = self._typed_text, ""
        # Speech gets a reply automatically, but clients that commit audio also request one.
        has_speech, self._is_speech_pending = self._is_speech_pending, False
        if not text and not has_speech and self.playout.active_reply:
            message = "Wait for response.done, or cancel the response."
            raise ClientError("conversation_already_has_active_response", message)
        if text or not has_speech:
            with_audio = self.config.is_audio_enabled
            if options.output_modalities:
                with_audio = options.output_modalities == ("audio",)
            if text:
                self.playout.mark_caption_played()
            self._send_reply_request(generate_id("t"), text, with_audio=with_audio)
        _reject_overrides(options)

    def _send_reply_request(self, turn_id: str, text: str, *, with_audio: bool) -> None:
        self._pending_request = ReplyRequested(
            session=self.config.id, turn=turn_id, text=text, with_audio=with_audio
        )
        self._publish(self._pending_request)


def _reject_overrides(options: client.SessionOptions) -> None:
    if names := options.overridden_fields:
        message = f"Ignored {', '.join(names)}: the operator's scenario decides. The rest applies."
        raise ClientError("operator_only", message)
