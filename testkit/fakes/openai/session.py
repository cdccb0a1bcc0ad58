"""Implements one Realtime session of the fake OpenAI server."""

import asyncio
import copy
import json
import time

from starlette.websockets import WebSocket

from cuecard.concurrency.tasks import TaskSpawner, open_task_spawner, run_until_first_completes
from cuecard.ids import generate_id
from testkit.fakes.openai.behavior import FakeOpenAIBehavior, Json, RecordedPrompt
from testkit.fakes.openai.conversation import FakeConversation
from testkit.fakes.openai.event_validation import (
    SERVER_EVENT_ADAPTER,
    RequestError,
    validate_client_event,
)
from testkit.fakes.openai.response_stream import FakeResponseStream

FATAL_ERROR_CODES = ("session_expired", "invalid_api_key", "account_deactivated")
RACE_ERROR_CODES = ("response_cancel_not_active",)


class FakeRealtimeSession:
    """Validates and handles the client events of one WebSocket connection."""

    _spawn: TaskSpawner

    def __init__(
        self, socket: WebSocket, behavior: FakeOpenAIBehavior, prompts: list[RecordedPrompt]
    ) -> None:
        self._socket = socket
        self._behavior = behavior
        self._prompts = prompts
        self._outbox: asyncio.Queue[str | None] = asyncio.Queue()
        self._response_stream: FakeResponseStream | None = None
        self._response_task: asyncio.Task[object] | None = None
        self._is_stalled = False
        self._is_turn_detection_disabled = False
        self.model = socket.query_params["model"]
        self.conversation = FakeConversation(self._emit)
        self.settings: Json = {
            "type": "realtime",
            "expires_at": round(time.time()) + behavior.session_lifetime_seconds,
            "audio": {"input": {"turn_detection": {"type": "server_vad"}}, "output": {}},
        }
        self.received_events: list[Json] = []
        self.client_errors: list[str] = []
        """The protocol violations that the client committed."""
        self.is_open = True
        self.response_latency_seconds = 0.0
        """The time from the last `response.create`, or the commit before it, to the first audio."""
        self.first_audio_at = 0.0
        self.requested_at = 0.0

    async def serve(self) -> None:
        self._emit("session.created", session=self.settings)
        try:
            async with open_task_spawner() as self._spawn:
                self._spawn(self._expire_session())
                await run_until_first_completes(self._receive_events(), self._send_events())
        finally:
            self.is_open = False

    def disconnect(self) -> None:
        self._outbox.put_nowait(None)

    def send_error(self, code: str | None, message: str, event_id: str | None = None) -> None:
        error = {"type": "invalid_request_error", "code": code, "message": message}
        self._emit("error", error=error | {"event_id": event_id})
        if code in FATAL_ERROR_CODES:
            self.disconnect()

    def _emit(self, event_type: str, **fields: object) -> None:
        event = {"type": event_type, "event_id": generate_id("event"), **fields}
        SERVER_EVENT_ADAPTER.validate_python(event)
        if not self._is_stalled:
            self._outbox.put_nowait(json.dumps(event))

    async def _expire_session(self) -> None:
        await asyncio.sleep(self.settings["expires_at"] - time.time())
        self.send_error("session_expired", "Your session hit the maximum duration.")

    async def _send_events(self) -> None:
        while text := await self._outbox.get():
            await self._socket.send_text(text)
            if self.requested_at and text.startswith('{"type": "response.output_audio.delta"'):
                self.first_audio_at = time.time()
                self.response_latency_seconds = self.first_audio_at - self.requested_at
                self.requested_at = 0
        await self._socket.close(1011)

    async def _receive_events(self) -> None:
        async for event in self._socket.iter_json():
            self.received_events.append(copy.deepcopy(event))
            if event["type"] in ("input_audio_buffer.commit", "response.create"):
                self.requested_at = self.requested_at or time.time()
            try:
                validate_client_event(event)
                self._handle_event(event)
            except RequestError as error:
                if error.code not in RACE_ERROR_CODES:
                    self.client_errors.append(f"{event['type']}: {error}")
                self.send_error(error.code, str(error), event.get("event_id"))

    def _handle_event(self, event: Json) -> None:
        active_response = (
            self._response_stream
            if self._response_stream and self._response_stream.is_active
            else None
        )
        match event["type"]:
            case "session.update":
                self._update_session(event["session"])
            case "input_audio_buffer.append" if not self._is_turn_detection_disabled:
                raise RequestError(None, "Audio arrived before turn_detection was disabled.")
            case "response.create" if active_response:
                raise RequestError(
                    "conversation_already_has_active_response", "A response is active."
                )
            case "response.create":
                self._create_response(event.get("response", {}), event.get("event_id"))
            case "response.cancel" if active_response and self._response_task:
                self._response_task.cancel()
                active_response.finish("cancelled", reason="client_cancelled")
            case "response.cancel":
                raise RequestError("response_cancel_not_active", "No response is active.")
            case "conversation.item.truncate" if self._behavior.rejects_truncation:
                self.send_error(
                    "invalid_value", "The audio is already shorter than that.", event["event_id"]
                )
            case _:
                self.conversation.handle_event(event)

    def _update_session(self, update: Json) -> None:
        audio, audio_settings = update.get("audio", {}), self.settings["audio"]
        voice = audio.get("output", {}).get("voice")
        if voice not in (None, audio_settings["output"].get("voice")) and self.first_audio_at:
            raise RequestError("cannot_update_voice", "The session has already output audio.")
        if "reasoning" in update and not self.model.startswith("gpt-realtime-2"):
            raise RequestError("invalid_value", "This model does not support `reasoning`.")
        for direction in audio:
            audio_settings[direction] |= audio[direction]
        self._spawn(self._confirm_update())

    async def _confirm_update(self) -> None:
        await asyncio.sleep(self._behavior.update_delay_seconds)
        self._is_turn_detection_disabled = self.settings["audio"]["input"]["turn_detection"] is None
        self._emit("session.updated", session=self.settings)

    def _create_response(self, options: Json, event_id: str | None) -> None:
        behavior, conversation = self._behavior, self.conversation
        fault = behavior.faults.popleft() if behavior.faults else ""
        if fault and not fault.startswith(("drop", "stall", "failed:")):
            return self.send_error(fault, "Injected error.", event_id)
        if options.get("conversation") == "none":
            conversation = FakeConversation(lambda *_, **__: None)
            verbatim_outputs = [behavior.read_verbatim(options["input"][-1]["content"][0]["text"])]
        else:
            conversation.validate_function_calls()
            items = copy.deepcopy(conversation.items)
            self._prompts.append(
                RecordedPrompt(options["instructions"], items, options.get("tools", []))
            )
        has_audio = options.get("output_modalities") != ["text"]
        response_stream = self._response_stream = FakeResponseStream(
            self._emit, conversation, behavior, has_audio
        )

        async def stream_response() -> None:
            outputs = (
                behavior.generate_reply(self._prompts[-1])
                if conversation is self.conversation
                else verbatim_outputs
            )
            await response_stream.stream_items(
                list(outputs), behavior.words_before_fault if fault else None
            )
            self._is_stalled = fault == "stall"
            if fault == "drop":
                self.disconnect()
            elif fault.startswith("failed:"):
                error = {"type": "server_error", "code": fault.removeprefix("failed:")}
                response_stream.finish("failed", error=error)

        self._response_task = self._spawn(stream_response())
        return None
