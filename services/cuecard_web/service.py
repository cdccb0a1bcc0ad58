"""Wires the web service: the WebSocket, the REST API and the static pages."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI, HTTPException, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette import status

from cuecard.concurrency.tasks import open_task_spawner
from cuecard.errors import CuecardError, format_error_details
from cuecard.messages.sessions import ReplicaReconnected
from cuecard.observability.metrics import SESSIONS, initialize_turn_metrics
from cuecard.runtime.context import RunningService, Runtime
from cuecard_web.api import alerts, faces, health, robots, scenarios, sessions, tokens, users
from cuecard_web.api.dependencies import Caller, require_operator
from cuecard_web.auth.authorization import Authorizer
from cuecard_web.auth.tokens import CredentialRepository
from cuecard_web.context import WebContext
from cuecard_web.middleware import SecurityMiddleware
from cuecard_web.realtime.connection import RealtimeConnection
from cuecard_web.robot_stop import RobotStopper
from cuecard_web.sessions.failure_detector import FailureDetector
from cuecard_web.static_files import mount_static_files
from cuecard_web.user_data.eraser import UserDataEraser


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    async with (
        runtime.bus.subscribe(ReplicaReconnected.topic) as reconnections,
        open_task_spawner() as spawn,
    ):
        credentials = CredentialRepository(runtime)
        context = WebContext(
            runtime,
            credentials,
            Authorizer(runtime.settings, credentials),
            FailureDetector(runtime),
            RobotStopper(runtime.bus, spawn),
            UserDataEraser(runtime),
        )
        spawn(context.failure_detector.poll_heartbeats())
        spawn(context.failure_detector.handle_reconnections(reconnections))
        spawn(context.eraser.retry_pending())
        async with _serve_app(context) as service:
            yield service


@asynccontextmanager
async def _serve_app(context: WebContext) -> AsyncIterator[RunningService]:
    settings = context.runtime.settings
    connections: set[RealtimeConnection] = set()
    has_no_connections = asyncio.Event()
    has_no_connections.set()
    SESSIONS.labels("web").set_function(lambda: len(connections))
    initialize_turn_metrics(settings.default_scenario, settings.backend)

    app = FastAPI(title="Cuecard", version=version("cuecard"), openapi_url=None)
    app.add_exception_handler(CuecardError, _build_error_response)
    app.add_exception_handler(RequestValidationError, _build_error_response)
    app.state.context = context
    operator_only = [Depends(require_operator)]
    for module in (sessions, scenarios, users, alerts, health, faces, tokens, robots):
        app.include_router(module.router, dependencies=operator_only)
    app.include_router(robots.stop_router)
    app.include_router(tokens.caller_router)
    app.add_api_route("/v1/openapi.json", app.openapi, dependencies=operator_only)

    @app.websocket("/v1/realtime")
    async def serve_websocket(socket: WebSocket, caller: Caller) -> None:
        connection = RealtimeConnection(socket, context, caller)
        if context.draining.is_set() or len(connections) >= settings.max_sessions:
            return await connection.serve(
                rejection_reason="this server has no room for another session"
            )
        connections.add(connection)
        has_no_connections.clear()
        try:
            await connection.serve()
        finally:
            connections.remove(connection)
            if not connections:
                has_no_connections.set()

    @app.websocket("/{_:path}")
    async def reject_unknown_websocket(socket: WebSocket) -> None:
        raise HTTPException(404, "The WebSocket is at /v1/realtime.")

    async def drain() -> None:
        context.draining.set()
        await has_no_connections.wait()

    mount_static_files(app, settings)
    try:
        yield RunningService("web", drain=drain, app=SecurityMiddleware(app, settings))
    finally:
        for connection in connections:
            connection.close(status.WS_1012_SERVICE_RESTART)
        await has_no_connections.wait()


def _build_error_response(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):  # FastAPI does not parse other content types.
            return JSONResponse({"detail": "Send JSON, as Content-Type: application/json."}, 415)
        return JSONResponse({"detail": format_error_details(error.errors())}, 422)
    assert isinstance(error, CuecardError)
    return JSONResponse({"detail": str(error)}, error.http_status)
