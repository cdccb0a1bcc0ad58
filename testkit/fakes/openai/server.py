"""The fake OpenAI server's routes: Realtime, models, chat, speech and transcription."""

import io
import json
import re
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import soundfile
from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http
from testkit.fakes.openai.behavior import (
    OPENAI_SAMPLE_RATE,
    FakeOpenAIBehavior,
    Json,
    RecordedPrompt,
    split_words,
    synthesize_word,
)
from testkit.fakes.openai.session import FakeRealtimeSession

FAKE_API_KEY = "sk-fake"
REALTIME_MODELS = ("gpt-realtime-2.1", "gpt-realtime-2.1-mini", "gpt-realtime-1.5")
CHAT_MODELS = ("gpt-5.4", "gpt-5.4-mini", "gpt-5.5", "gpt-6-luna")
SPEECH_MODELS = ("kokoro",)
TRANSCRIPTION_MODELS = ("gpt-transcribe",)
SHUTDOWN_DATES = {"gpt-realtime-1.5": "2099-01-06"}
CHAT_FIELDS = {
    *("model", "messages", "stream", "stream_options", "response_format"),
    *("max_completion_tokens", "temperature", "reasoning_effort"),
}
# A streaming WAV header, whose length fields hold the maximum because the length is unknown.
WAV_HEADER = struct.pack(
    "<4sI8sIHHIIHH4sI",
    *(
        b"RIFF",
        2**32 - 1,
        b"WAVEfmt ",
        16,
        1,
        1,
        OPENAI_SAMPLE_RATE,
        2 * OPENAI_SAMPLE_RATE,
        2,
        16,
        b"data",
        2**32 - 1,
    ),
)


def _build_error_response(status: int, code: str, message: str = "Injected error.") -> Response:
    return JSONResponse({"error": {"code": code, "message": message}}, status)


class FakeOpenAIServer:
    """Handles OpenAI API requests as `behavior` specifies, and records them for assertions."""

    url: str

    def __init__(self) -> None:
        self.behavior = FakeOpenAIBehavior()
        self.sessions: list[FakeRealtimeSession] = []
        self.handshake_count = 0
        self.prompts: list[RecordedPrompt] = []
        self.requests: list[Json] = []
        """The bodies of the HTTP requests."""
        self.is_down = False

    @property
    def client_errors(self) -> list[str]:
        return [error for session in self.sessions for error in session.client_errors]

    @property
    def settings(self) -> Json:
        return {"backend": "openai", "openai_url": self.url, "openai_api_key": FAKE_API_KEY}

    def _check_request(
        self, connection: HTTPConnection, model: str, known_models: tuple[str, ...]
    ) -> Response | None:
        if self.is_down:
            return _build_error_response(503, "server_error")
        if (authorization := connection.headers.get("authorization")) != f"Bearer {FAKE_API_KEY}":
            return _build_error_response(
                401, "invalid_api_key", f"Incorrect API key provided: {authorization}"
            )
        if model not in known_models:
            return _build_error_response(
                404, "model_not_found", f"The model `{model}` does not exist."
            )
        return None

    async def handle_realtime(self, socket: WebSocket) -> None:
        self.handshake_count += 1
        error_response = self._check_request(socket, socket.query_params["model"], REALTIME_MODELS)
        if error_response or self.behavior.handshake_errors:
            await socket.send_denial_response(
                error_response or _build_error_response(*self.behavior.handshake_errors.popleft())
            )
            return
        await socket.accept()
        self.sessions.append(session := FakeRealtimeSession(socket, self.behavior, self.prompts))
        with suppress(WebSocketDisconnect):
            await session.serve()

    async def handle_models(self, request: Request) -> Response:
        names = (*REALTIME_MODELS, *CHAT_MODELS, *TRANSCRIPTION_MODELS, *SPEECH_MODELS)
        models = [
            {"id": name, "owned_by": "system", "shutdown_date": SHUTDOWN_DATES.get(name)}
            for name in names
        ]
        return self._check_request(request, "", ("",)) or JSONResponse({"data": models})

    async def handle_chat(self, request: Request) -> Response:
        self.requests.append(body := await request.json())
        uses_reasoning = (
            body.get("reasoning_effort", "none" if "5.4" in body["model"] else "low") != "none"
        )
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        if (
            set(body) - CHAT_FIELDS
            or (uses_reasoning and "temperature" in body)
            or "anyOf" in schema
        ):
            return _build_error_response(400, "unsupported_parameter")
        last_message = re.sub(r"\s+", " ", body["messages"][-1]["content"])
        chunks: list[Json] = [{"choices": [{"delta": {"content": f"Noted: {last_message}"}}]}]
        chunks.append({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 3}})
        stream = "".join(f"data: {chunk}\n\n" for chunk in (*map(json.dumps, chunks), "[DONE]"))
        response = Response(stream, media_type="text/event-stream")
        return self._check_request(request, body["model"], CHAT_MODELS) or response

    async def handle_speech(self, request: Request) -> Response:
        self.requests.append(body := await request.json())
        pcm = b"".join(map(synthesize_word, split_words(body["input"])))
        error_response = self._check_request(request, body["model"], SPEECH_MODELS)
        return error_response or Response(WAV_HEADER * (body["response_format"] == "wav") + pcm)

    async def handle_transcription(self, request: Request) -> Response:
        async with request.form() as form:
            upload = form["file"]
            assert isinstance(upload, UploadFile)
            duration_seconds = soundfile.info(io.BytesIO(await upload.read())).duration
            self.requests.append(fields := dict(form) | {"file": duration_seconds})
        if "language" in fields:
            return _build_error_response(
                400, "unsupported_parameter", "This model takes `languages`."
            )
        error_response = self._check_request(request, str(fields["model"]), TRANSCRIPTION_MODELS)
        return error_response or JSONResponse({"text": "Heard from afar."})


@asynccontextmanager
async def serve_fake_openai() -> AsyncIterator[FakeOpenAIServer]:
    server = FakeOpenAIServer()
    routes = [
        WebSocketRoute("/v1/realtime", server.handle_realtime),
        Route("/v1/models", server.handle_models),
        Route("/v1/chat/completions", server.handle_chat, methods=["POST"]),
        Route("/v1/audio/speech", server.handle_speech, methods=["POST"]),
        Route("/v1/audio/transcriptions", server.handle_transcription, methods=["POST"]),
    ]
    with open_listener("127.0.0.1", 0) as listener:
        server.url = f"{get_listener_url(listener)}/v1"
        async with serve_http(Starlette(routes=routes), listener):
            yield server
