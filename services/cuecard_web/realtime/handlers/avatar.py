"""Connects a client that has enabled the avatar to the `avatar` service."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from pydantic_core import from_json

from cuecard.bus import Subscription
from cuecard.clock import Clock
from cuecard.cluster.lease import LEASE_RENEWAL_SECONDS
from cuecard.messages.avatar import AgentState, AgentStateChanged, GazeTargetChanged, Playhead
from cuecard.messages.base import Message, SessionMessage
from cuecard.messages.replies import UserFinished, UserSpeaking
from cuecard.messages.vision import FaceMoved, PresenceChanged
from cuecard_web.media import playout_events as playout
from cuecard_web.media.playout_buffer import BYTES_PER_SECOND
from cuecard_web.realtime.protocol.server_events import ServerEventWriter
from cuecard_web.sessions.worker_assignment import WorkerAssignment

MAX_PLAYHEAD_DRIFT_SECONDS = 0.01


class AvatarHandler:
    """Publishes the agent's state, playhead and gaze target, and forwards timelines and poses."""

    def __init__(
        self,
        assignment: WorkerAssignment,
        clock: Clock,
        events: ServerEventWriter,
        publish: Callable[[Message], None],
    ):
        self._assignment = assignment
        self._clock = clock
        self._events = events
        self._publish = publish
        self._state: AgentState = "listening"
        self._is_user_speaking = False
        self._reply_starts_at: float | None = None
        """The start time that is consistent with uninterrupted playout to the current position."""

    def handle_playout_event(self, event: playout.PlayoutEvent) -> None:
        match event:
            case playout.StateChanged():
                self._state = event.state
                self._publish_state()
            case playout.AudioDue(reply) | playout.PauseChanged(reply):
                self._publish_playhead(reply, is_stopped=reply.is_paused)
            case playout.PlayoutFinished(reply):
                self._publish_playhead(reply, is_stopped=True)

    def handle_service_message(self, message: SessionMessage) -> None:
        match message:
            case UserSpeaking() | UserFinished():
                self._is_user_speaking = isinstance(message, UserSpeaking)
                self._publish_state()
            case FaceMoved():
                self._publish(GazeTargetChanged(session=message.session, x=message.x, y=message.y))
            case PresenceChanged() if message.sighting.event in ("left", "unseen"):
                self._publish(GazeTargetChanged(session=message.session, x=0, y=0))

    async def forward_events(self, subscription: Subscription) -> None:
        async for delivery in subscription:
            # The client tracks its own playhead.
            if (event_name := delivery.subject.rpartition(".")[2]) != "playhead":
                self._events.emit(f"cuecard.avatar.{event_name}", **from_json(delivery.data))

    async def maintain_worker(self) -> NoReturn:
        while True:
            await asyncio.sleep(LEASE_RENEWAL_SECONDS)
            await self._assignment.assign_optional_worker("avatar")

    def _publish_state(self) -> None:
        session_id, is_addressed = self._assignment.session_id, self._is_user_speaking
        self._publish(
            AgentStateChanged(session=session_id, state=self._state, is_addressed=is_addressed)
        )

    def _publish_playhead(self, reply: playout.Reply, *, is_stopped: bool) -> None:
        now, starts_at = asyncio.get_running_loop().time(), self._reply_starts_at
        seconds = reply.buffer.get_position(now) / BYTES_PER_SECOND
        if (
            is_stopped
            or starts_at is None
            or now - seconds - starts_at > MAX_PLAYHEAD_DRIFT_SECONDS
        ):
            self._reply_starts_at = None if is_stopped else now - seconds
            self._publish(
                Playhead(
                    session=self._assignment.session_id,
                    reply=reply.id,
                    position_ms=round(seconds * 1000),
                    plays_at=None if is_stopped else self._clock.now(),
                )
            )
