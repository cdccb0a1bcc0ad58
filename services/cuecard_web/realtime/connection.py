"""The lifecycle of one client's WebSocket connection."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Literal, NoReturn

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json
from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect
from structlog.contextvars import bind_contextvars

from cuecard.cluster.session_presence import SessionPresence
from cuecard.concurrency.tasks import run_in_background, run_until_first_completes
from cuecard.errors import (
    CuecardError,
    InvalidArgumentError,
    RequestError,
    UnavailableError,
    format_validation_error,
)
from cuecard.ids import Id, generate_id
from cuecard.messages.base import build_inbox_subject
from cuecard.messages.sessions import SessionView
from cuecard.observability.logging import log
from cuecard.observability.metrics import initialize_turn_metrics
from cuecard_web.auth.authorization import authorize_robot, authorize_user
from cuecard_web.auth.quotas import hold_session_slot
from cuecard_web.auth.tokens import Grant, Principal
from cuecard_web.context import WebContext
from cuecard_web.realtime.protocol.client_events import (
    AppendAudio,
    ClientError,
    CreateResponse,
    SendMessage,
    parse_event,
)
from cuecard_web.realtime.protocol.server_events import Json, ServerEventWriter, SessionConfig
from cuecard_web.realtime.router import SessionRouter
from cuecard_web.realtime.throttle import Throttle, compute_event_cost
from cuecard_web.sessions import resume_tokens
from cuecard_web.sessions.lifecycle import SessionLifecycle
from cuecard_web.sessions.worker_assignment import WorkerAssignment

MAX_UNSENT_EVENTS = 2000
CLOSE_TIMEOUT_SECONDS = 1
MIN_DRAIN_IDLE_SECONDS = 0.75  # A user who had only paused would have continued by then.
CLEAN_CLOSE_CODES = (status.WS_1000_NORMAL_CLOSURE, status.WS_1001_GOING_AWAY)


class ConnectionQuery(BaseModel):
    """The query parameters of `/v1/realtime`."""

    model: Id | None = None
    user: Id | None = None
    output: Literal["audio", "text"] = "audio"
    events: Literal["cuecard"] | None = None
    avatar: bool = False
    robot: Id | None = None
    preview: bool = False
    resume: str | None = Field(None, min_length=1, max_length=100)


class RealtimeConnection:
    """Opens or resumes a WebSocket's session, and receives and sends its events."""

    def __init__(self, socket: WebSocket, context: WebContext, caller: Principal) -> None:
        self._socket = socket
        self._context = context
        self._caller = caller
        self._send_queue: asyncio.Queue[Json] = asyncio.Queue()
        self._events = ServerEventWriter(
            self._enqueue_event, extended="events" in socket.query_params
        )
        self._closing = asyncio.Event()
        self._was_interrupted = False
        self._close_code = status.WS_1000_NORMAL_CLOSURE

    async def serve(self, *, rejection_reason: str | None = None) -> None:
        # A browser sends its token as a subprotocol, and then requires the server to select one.
        is_subprotocol_offered = "realtime" in self._socket.scope.get("subprotocols", ())
        await self._socket.accept("realtime" if is_subprotocol_offered else None)
        with suppress(WebSocketDisconnect):
            async with run_in_background(self._send_events()):
                await self._run_session_or_report_error(rejection_reason)
                with suppress(TimeoutError):
                    async with asyncio.timeout(CLOSE_TIMEOUT_SECONDS):
                        await self._send_queue.join()
            # The client has already closed, or is not reading.
            with suppress(RuntimeError, TimeoutError):
                async with asyncio.timeout(CLOSE_TIMEOUT_SECONDS):
                    await self._socket.close(self._close_code)

    def close(self, code: int) -> None:
        self._close_code, self._was_interrupted = code, code == status.WS_1012_SERVICE_RESTART
        self._closing.set()

    async def _run_session_or_report_error(self, rejection_reason: str | None) -> None:
        try:
            if rejection_reason:
                raise UnavailableError(rejection_reason)
            await self._run_session(ConnectionQuery.model_validate(dict(self._socket.query_params)))
        except (ValidationError, RequestError) as error:
            message = (
                format_validation_error(error) if isinstance(error, ValidationError) else str(error)
            )
            is_gone = isinstance(error, resume_tokens.SessionGoneError)
            self._events.emit_error("session_gone" if is_gone else "invalid_value", message)
            self._close_code = status.WS_1008_POLICY_VIOLATION
        except CuecardError as error:
            log.warning("session refused", cause=str(error))
            self._events.emit_error(
                "unavailable", f"Try again shortly: {error}", is_server_error=True
            )
            self._close_code = status.WS_1013_TRY_AGAIN_LATER

    async def _run_session(self, query: ConnectionQuery) -> None:
        runtime, caller = self._context.runtime, self._caller
        is_new, resume_key = query.resume in (None, "new"), query.resume
        if query.preview and caller.role != "operator":  # A preview suppresses alerts.
            raise InvalidArgumentError("preview=true needs an operator's token.")
        presence = SessionPresence(
            session=generate_id("s"),
            user=authorize_user(caller, query.user),
            device=caller.device,
            group=caller.group,
            opened_at=runtime.clock.now(),
            is_preview=query.preview,
        )
        robot = authorize_robot(caller, query.robot, runtime.settings.robot)
        resume_token = None
        if resume_key == "new":
            resume_key, resume_token = resume_tokens.issue_resume_token(presence, caller)
        elif resume_key:
            resume_token = await resume_tokens.redeem_resume_token(
                runtime.store, resume_key, caller
            )
        session = SessionLifecycle(
            runtime, resume_token.presence if resume_token else presence, resume_token
        )
        assignment = WorkerAssignment(runtime, self._context.failure_detector, session.id)
        bind_contextvars(service="web", session=session.id)
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            await enter(hold_session_slot(runtime, caller, session.id))
            if not is_new:
                await session.take_over()
                await assignment.release_previous_workers()
            inbox = await enter(runtime.bus.subscribe(build_inbox_subject(session.id, "web")))
            await enter(session.finalize_on_exit())
            view = await (session.open(query.model, robot) if is_new else session.resume())
            authorize_robot(caller, view.robot, "")  # A resumed session keeps its robot.
            await session.register_presence(view.user)
            await assignment.assign_workers()
            log.info("session opened" if is_new else "session resumed", scenario=view.scenario)
            initialize_turn_metrics(view.scenario, runtime.settings.backend)
            config = SessionConfig(
                session.id,
                view.scenario,
                query.output == "audio",
                query.avatar,
                robot=view.robot,
                visit=view.visit,
            )
            router = SessionRouter(
                self._context,
                caller,
                session,
                assignment,
                config,
                self._events,
                is_resumed=not is_new,
            )
            await router.subscribe(stack)
            self._emit_initial_events(router, view, resume_key)
            await run_until_first_completes(
                self._receive_events(router),
                router.run(inbox, self.close),
                self._closing.wait(),
                *([self._close_when_token_ends(caller)] if isinstance(caller, Grant) else []),
                *([self._close_when_drained(router)] if resume_token else []),
            )
            if session.close_reason != "superseded":
                session.close_reason = (
                    "resumable" if resume_token and self._was_interrupted else "closed"
                )
                await router.flush_last_reply()
            log.info("session closed")

    def _emit_initial_events(
        self, router: SessionRouter, view: SessionView, resume_key: str | None
    ) -> None:
        self._events.emit_session("created", router.conversation.config)
        self._events.emit_scenario(view)
        if resume_key:
            self._events.emit(
                "cuecard.resumable",
                key=resume_key,
                visit=view.visit,
                user=view.user,
                name=view.name,
            )
        router.conversation.emit_progress(view)

    async def _close_when_drained(self, router: SessionRouter) -> None:
        """While draining, close between turns so that the client resumes on another replica."""
        await self._context.draining.wait()
        idle_seconds = 0.0
        while idle_seconds < MIN_DRAIN_IDLE_SECONDS:
            await asyncio.sleep(0.05)
            idle_seconds = idle_seconds + 0.05 if router.is_idle else 0
        self.close(status.WS_1012_SERVICE_RESTART)

    async def _close_when_token_ends(self, grant: Grant) -> None:
        await self._context.credentials.wait_until_invalid(grant)
        self._events.emit_error("token_ended", "The token has expired or been revoked.")
        self.close(status.WS_1008_POLICY_VIOLATION)

    async def _receive_events(self, router: SessionRouter) -> None:
        throttle, conversation = Throttle(), router.conversation
        while (frame := await self._socket.receive())["type"] == "websocket.receive":
            event, size = None, len(frame.get("text") or frame.get("bytes") or "")
            try:
                event = parse_event(frame.get("text"))
                # Audio arrives 50 times a second, so it bypasses the router.
                if isinstance(event, AppendAudio):
                    conversation.process_audio(event.audio)
                else:
                    if isinstance(event, CreateResponse | SendMessage):
                        await throttle.pace_reply_request(is_replacement=conversation.is_responding)
                    await router.handle_client_event(event)
            except ClientError as error:
                event_id = event.event_id if event else error.event_id
                self._events.emit_error(error.code, str(error), event_id)
            await throttle.charge_cost(
                compute_event_cost(event, size, conversation.config.input_rate)
            )
        self._was_interrupted = frame["code"] not in CLEAN_CLOSE_CODES

    def _enqueue_event(self, event: Json) -> None:
        if self._send_queue.qsize() < MAX_UNSENT_EVENTS:
            self._send_queue.put_nowait(event)
        else:
            self.close(status.WS_1008_POLICY_VIOLATION)

    async def _send_events(self) -> NoReturn:
        while True:
            event = await self._send_queue.get()
            # `_receive_events` detects a disconnect, and ends the session cleanly.
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.send_text(to_json(event).decode())
            self._send_queue.task_done()
