"""Writes the events that a client receives, in the order that OpenAI's service sends them."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from cuecard.media.pcm import REALTIME_SAMPLE_RATE
from cuecard.messages.scenario_changes import ScenarioStarted
from cuecard.messages.sessions import SessionView
from cuecard_web.media import playout_events as playout

type Json = dict[str, Any]


@dataclass
class SessionConfig:
    """The mutable configuration that one connection's handlers share."""

    id: str
    scenario: str
    is_audio_enabled: bool
    is_avatar_enabled: bool = False
    push_to_talk: bool = False
    robot: str | None = None
    interim_interval_seconds: float | None = None
    input_rate: int = REALTIME_SAMPLE_RATE
    visit: str = ""


class ServerEventWriter:
    """Builds server events. `cuecard.*` events are dropped unless `extended` is set.

    A turn's id is its item id. A reply's id is both its response id and its item id.
    """

    def __init__(self, write: Callable[[Json], None], *, extended: bool) -> None:
        self._write = write
        self._is_extended = extended
        self._event_counter = count(1)
        self._last_item_id: str | None = None

    def emit(self, kind: str, /, **fields: Any) -> None:
        if self._is_extended or not kind.startswith("cuecard."):
            self._write({"type": kind, "event_id": f"event_{next(self._event_counter)}", **fields})

    def emit_error(
        self, code: str, message: str, event_id: str | None = None, *, is_server_error: bool = False
    ) -> None:
        kind = "server_error" if is_server_error else "invalid_request_error"
        error = {"type": kind, "code": code, "message": message, "param": None}
        self.emit("error", error=error | {"event_id": event_id})

    def emit_session(self, kind: Literal["created", "updated"], config: SessionConfig) -> None:
        turn_detection = {"type": "server_vad", "create_response": True, "interrupt_response": True}
        session = {
            "type": "realtime",
            "object": "realtime.session",
            "id": config.id,
            "model": config.scenario,
            "output_modalities": _list_modalities(config.is_audio_enabled),
            "audio": {
                "input": {
                    "format": _build_pcm_format(config.input_rate),
                    "turn_detection": None if config.push_to_talk else turn_detection,
                },
                "output": {"format": _build_pcm_format(REALTIME_SAMPLE_RATE)},
            },
        }
        self.emit(f"session.{kind}", session=session)

    def emit_scenario(self, source: ScenarioStarted | SessionView) -> None:
        self.emit(
            "cuecard.scenario",
            scenario=source.scenario,
            greets=source.greets,
            robot=source.takes_tasks,
        )

    def emit_typed_item(self, item_id: str, text: str) -> None:
        self._emit_user_item(item_id, {"type": "input_text", "text": text})

    def emit_spoken_item(self, item_id: str, transcript: str, seconds: float) -> None:
        self.emit(
            "input_audio_buffer.committed", item_id=item_id, previous_item_id=self._last_item_id
        )
        self._emit_user_item(item_id, {"type": "input_audio", "transcript": transcript})
        self.emit(
            "conversation.item.input_audio_transcription.completed",
            item_id=item_id,
            content_index=0,
            transcript=transcript,
            usage={"type": "duration", "seconds": seconds},
        )

    def emit_assistant_item(self, reply_id: str, text: str) -> None:
        """Send the text of a reply that was played to an earlier connection."""
        item = _build_item(
            reply_id, "assistant", "completed", [{"type": "output_text", "text": text}]
        )
        self._emit_completed_item(item)

    def handle_playout_event(self, event: playout.PlayoutEvent) -> None:
        match event:
            case playout.PlayoutStarted(reply):
                self._emit_response_started(reply.id, with_audio=reply.with_audio)
            case playout.CaptionDue(reply, text):
                stream = "output_audio_transcript" if reply.with_audio else "output_text"
                self._emit_delta(stream, reply.id, text)
            case playout.AudioDue(reply, pcm):
                self._emit_delta("output_audio", reply.id, base64.b64encode(pcm).decode())
            case playout.PlayoutFinished():
                self._emit_response_done(event)
            case playout.StateChanged(state):
                self.emit("cuecard.state", state=state)

    def _emit_response_started(self, reply_id: str, *, with_audio: bool) -> None:
        item = _build_item(reply_id, "assistant", "in_progress", [])
        self.emit("response.created", response=_build_response(reply_id, with_audio, "in_progress"))
        self.emit("response.output_item.added", response_id=reply_id, output_index=0, item=item)
        self.emit(
            "conversation.item.added", previous_item_id=self._advance_last_item(reply_id), item=item
        )
        self.emit(
            "response.content_part.added",
            **_build_content_address(reply_id),
            part=_build_part(with_audio, ""),
        )

    def _emit_delta(self, stream: str, reply_id: str, delta: str) -> None:
        self.emit(f"response.{stream}.delta", **_build_content_address(reply_id), delta=delta)

    def _emit_response_done(self, event: playout.PlayoutFinished) -> None:
        if event.error:
            self.emit_error("reply_failed", event.error, is_server_error=True)
        reply, end_reason = event.reply, event.end_reason
        reply_id, with_audio = reply.id, reply.with_audio
        text = reply.buffer.estimate_played_text(event.position)
        address, part = _build_content_address(reply_id), _build_part(with_audio, text)
        if with_audio:
            self.emit("response.output_audio.done", **address)
            self.emit("response.output_audio_transcript.done", **address, transcript=text)
        else:
            self.emit("response.output_text.done", **address, text=text)
        self.emit("response.content_part.done", **address, part=part)
        status = "completed" if end_reason == "completed" else "incomplete"
        item = _build_item(
            reply_id, "assistant", status, [part | {"type": f"output_{part['type']}"}]
        )
        self.emit("conversation.item.done", item=item)
        self.emit("response.output_item.done", response_id=reply_id, output_index=0, item=item)
        details: Json | None = {"type": "cancelled", "reason": end_reason}
        if end_reason == "completed":
            details = None
        elif end_reason == "failed":
            details = {"type": "failed", "error": {"type": "server_error", "code": "reply_failed"}}
        response = _build_response(reply_id, with_audio, details["type"] if details else end_reason)
        if reply.end and reply.end.waits:
            response["metadata"] = {"waiting_for": "tool"}
        self.emit(
            "response.done", response=response | {"status_details": details, "output": [item]}
        )

    def _emit_user_item(self, item_id: str, part: Json) -> None:
        self._emit_completed_item(_build_item(item_id, "user", "completed", [part]))

    def _emit_completed_item(self, item: Json) -> None:
        previous_item_id = self._advance_last_item(item["id"])
        self.emit("conversation.item.added", previous_item_id=previous_item_id, item=item)
        self.emit("conversation.item.done", previous_item_id=previous_item_id, item=item)

    def _advance_last_item(self, item_id: str) -> str | None:
        previous_item_id, self._last_item_id = self._last_item_id, item_id
        return previous_item_id


def _build_pcm_format(rate: int) -> Json:
    return {"type": "audio/pcm", "rate": rate}


def _list_modalities(with_audio: bool) -> list[str]:
    return ["audio" if with_audio else "text"]


def _build_content_address(reply_id: str) -> Json:
    return {"response_id": reply_id, "item_id": reply_id, "output_index": 0, "content_index": 0}


def _build_part(with_audio: bool, text: str) -> Json:
    return {"type": "audio", "transcript": text} if with_audio else {"type": "text", "text": text}


def _build_item(item_id: str, role: str, status: str, content: list[Json]) -> Json:
    return {"id": item_id, "type": "message", "role": role, "status": status, "content": content}


def _build_response(reply_id: str, with_audio: bool, status: str) -> Json:
    return {
        "object": "realtime.response",
        "id": reply_id,
        "status": status,
        "output": [],
        "output_modalities": _list_modalities(with_audio),
    }
