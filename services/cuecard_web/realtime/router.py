"""Routes an open session's client events and bus messages to their handlers."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import NoReturn

from starlette import status

from cuecard.bus import Subscription
from cuecard.bus.rpc import (
    consume_session_inbox,
    publish_message,
    send_hedged_request,
    send_request,
)
from cuecard.concurrency.tasks import run_in_background, run_until_first_completes
from cuecard.errors import CuecardError
from cuecard.messages.audio_input import StopCommandDetected
from cuecard.messages.base import Message, SessionMessage
from cuecard.messages.client_requests import ResyncSession
from cuecard.messages.robot import RobotStatus
from cuecard.messages.sessions import (
    ConnectionSuperseded,
    DescribeSession,
    DisconnectSession,
    SessionReleased,
    VisitStarted,
)
from cuecard_web.auth.authorization import get_recognition_scope
from cuecard_web.auth.tokens import Principal
from cuecard_web.context import WebContext
from cuecard_web.realtime.handlers.avatar import AvatarHandler
from cuecard_web.realtime.handlers.conversation import ConversationHandler
from cuecard_web.realtime.handlers.identity import IdentityHandler
from cuecard_web.realtime.handlers.robot import RobotHandler
from cuecard_web.realtime.protocol.client_events import (
    ClientEvent,
    RobotEvent,
    SendFrame,
    SendMessage,
    SignIn,
    SignOut,
)
from cuecard_web.realtime.protocol.server_events import ServerEventWriter, SessionConfig
from cuecard_web.realtime.typed_messages import TypedMessageHandler
from cuecard_web.sessions.lifecycle import SessionLifecycle
from cuecard_web.sessions.worker_assignment import WorkerAssignment

RECORD_TIMEOUT_SECONDS = 1
RESYNC_TIMEOUT_SECONDS = 5
REPLY_STALL_TIMEOUT_SECONDS = 1.5
DESCRIBE_TIMEOUT_SECONDS = 1


class SessionRouter:
    """Owns one session's handlers, and runs their background tasks."""

    def __init__(
        self,
        context: WebContext,
        caller: Principal,
        session: SessionLifecycle,
        assignment: WorkerAssignment,
        config: SessionConfig,
        events: ServerEventWriter,
        *,
        is_resumed: bool,
    ) -> None:
        self._bus = context.runtime.bus
        self._session, self._assignment, self._events = session, assignment, events
        self._outbox: asyncio.Queue[Message] = asyncio.Queue()
        clock, publish = context.runtime.clock, self._outbox.put_nowait
        self.conversation = ConversationHandler(config, clock, events, publish)
        self._typed_messages = TypedMessageHandler(
            self._bus, self.conversation, events, is_resumed=is_resumed
        )
        self._identity = IdentityHandler(
            context.runtime, assignment, get_recognition_scope(caller), events
        )
        self._avatar = AvatarHandler(assignment, clock, events, publish)
        may_reset = caller.role == "operator"
        self._robot = RobotHandler(
            self._bus, context.robot_stopper, config, events, may_reset=may_reset
        )

    @property
    def is_idle(self) -> bool:
        return self.conversation.is_between_turns and not self._robot.is_moving

    async def subscribe(self, stack: AsyncExitStack) -> None:
        config, enter = self.conversation.config, stack.enter_async_context
        if config.is_avatar_enabled:
            avatar_events = await enter(self._bus.subscribe(f"cuecard.avatar.{config.id}.*"))
            await enter(
                run_in_background(
                    self._avatar.forward_events(avatar_events), self._avatar.maintain_worker()
                )
            )
            await self._assignment.assign_optional_worker("avatar")
            self.conversation.playout.listeners.append(self._avatar.handle_playout_event)
        if robot := config.robot:
            statuses = await enter(self._bus.subscribe(RobotStatus.topic.format(robot=robot)))
            await enter(
                run_in_background(
                    self._robot.forward_statuses(statuses), self._robot.send_map_updates(robot)
                )
            )

    async def run(self, inbox: Subscription, close: Callable[[int], None]) -> None:
        async def handle_message(message: SessionMessage) -> None:
            await self._handle_service_message(message)
            if isinstance(message, DisconnectSession) or self._session.close_reason == "superseded":
                close(status.WS_1000_NORMAL_CLOSURE)

        self.conversation.handle_gateway_assigned()
        await run_until_first_completes(
            self._identity.run(),
            consume_session_inbox(self._bus, inbox, handle_message),
            self._publish_outbox(),
            self.conversation.playout.run(),
            self._session.maintain_presence(),
            self._assignment.maintain_workers(
                self._record_reply, self.conversation.handle_gateway_assigned
            ),
            self._resync_after_message_loss(),
        )

    async def handle_client_event(self, event: ClientEvent) -> None:
        if isinstance(event, SendFrame | SignIn | SignOut):
            await self._identity.handle_client_event(event)
        elif isinstance(event, RobotEvent):
            await self._robot.handle_client_event(event)
        elif isinstance(event, SendMessage):
            self._robot.check_for_stop_command(event)
            await self._typed_messages.handle_message(event)
        else:
            self._robot.check_for_stop_command(event)
            self.conversation.handle_client_event(event)

    async def flush_last_reply(self) -> None:
        """Commit the last turn before closing. A short reply ends before the commit delay."""
        record_request = self.conversation.reporter.record_request
        is_resumable = self._session.close_reason == "resumable"
        if record_request and (is_resumable or not record_request.cut_off):
            request = ResyncSession(session=self._session.id, epoch=self._session.epoch)
            with suppress(CuecardError):
                await send_request(self._bus, request, RECORD_TIMEOUT_SECONDS)
        if is_resumable:
            await self._record_reply()

    async def _record_reply(self) -> None:
        """Record the last reply's played text on behalf of a gateway that is lost or closing."""
        if record_request := self.conversation.reporter.record_request:
            with suppress(CuecardError):
                await send_hedged_request(
                    self._bus, record_request, RECORD_TIMEOUT_SECONDS, max_failures=1
                )

    async def _handle_service_message(self, message: SessionMessage) -> None:
        match message:
            case StopCommandDetected():
                self._robot.stop_robot()
            case SessionReleased():
                self._assignment.workers.failure_suspected.set()
            case ConnectionSuperseded() if message.epoch > self._session.epoch:
                self._session.close_reason = "superseded"
            case DisconnectSession():
                self._events.emit_error("session_ended", "The operator ended this session.")
        previous_scenario = self.conversation.config.scenario
        self._typed_messages.handle_service_message(message)
        self.conversation.handle_service_message(message)
        self._identity.handle_service_message(message)
        if self.conversation.config.is_avatar_enabled:
            self._avatar.handle_service_message(message)
        if isinstance(message, VisitStarted):
            await self._session.change_user(message.user)
            if self.conversation.config.robot and message.scenario != previous_scenario:
                await self._emit_scenario()

    async def _emit_scenario(self) -> None:
        """Tell the client whether a new visit's scenario takes robot tasks."""
        with suppress(CuecardError):
            request = DescribeSession(session=self._session.id)
            view = await send_request(self._bus, request, DESCRIBE_TIMEOUT_SECONDS)
            self._events.emit_scenario(view)

    async def _resync_after_message_loss(self) -> NoReturn:
        loss_suspected = self._assignment.workers.message_loss_suspected
        playout = self.conversation.playout
        while True:
            await loss_suspected.wait()
            request = ResyncSession(session=self._session.id, epoch=self._session.epoch)
            with suppress(CuecardError):
                await send_hedged_request(self._bus, request, RESYNC_TIMEOUT_SECONDS)
            loss_suspected.clear()
            self.conversation.resync_state()
            # Replicas reconnect one by one, and a reply that started in between has lost no frames.
            if expected_frame := playout.expected_frame:
                with suppress(TimeoutError):
                    async with asyncio.timeout(REPLY_STALL_TIMEOUT_SECONDS):
                        await loss_suspected.wait()
                if playout.expected_frame == expected_frame and not loss_suspected.is_set():
                    playout.cancel_reply(is_lost=True)

    async def _publish_outbox(self) -> NoReturn:
        while True:
            if isinstance(message := await self._outbox.get(), SessionMessage):
                message.epoch = self._session.epoch
            await publish_message(self._bus, message)
