"""Handles the client events that identify the user: camera frames, sign-in and sign-out."""

import asyncio
from typing import NoReturn

from cuecard.bus.rpc import publish_message, send_request
from cuecard.cluster.lease import LEASE_RENEWAL_SECONDS
from cuecard.errors import CuecardError
from cuecard.messages.base import SessionMessage
from cuecard.messages.sessions import BeginVisit
from cuecard.messages.vision import (
    CameraFrame,
    FaceMoved,
    IdentificationScope,
    PresenceChanged,
    VisionNotice,
)
from cuecard.runtime.context import Runtime
from cuecard_web.auth.sign_in_codes import SignInCodeRepository
from cuecard_web.realtime.protocol.client_events import ClientError, SendFrame, SignIn, SignOut
from cuecard_web.realtime.protocol.server_events import ServerEventWriter
from cuecard_web.realtime.throttle import Throttle
from cuecard_web.sessions.worker_assignment import WorkerAssignment

# With a dedicated throttle, this allows five attempts and then one every 1.5 seconds.
SIGN_IN_COST_SECONDS = 6
NO_VISION_NOTICE = "The vision service is not running, so faces are not recognised."


class IdentityHandler:
    """Forwards frames to `vision`, starts visits on sign-in, and emits presence events."""

    def __init__(
        self,
        runtime: Runtime,
        assignment: WorkerAssignment,
        scope: IdentificationScope,
        events: ServerEventWriter,
    ):
        self._bus = runtime.bus
        self._codes = SignInCodeRepository(runtime.store)
        self._assignment = assignment
        self._scope = scope
        self._events = events
        self._sign_in_throttle = Throttle()
        self._frame_received = asyncio.Event()

    async def handle_client_event(self, event: SendFrame | SignIn | SignOut) -> None:
        session_id = self._assignment.session_id
        try:
            if isinstance(event, SendFrame):
                self._frame_received.set()
                frame = CameraFrame(session=session_id, scope=self._scope, jpeg=event.image)
                await publish_message(self._bus, frame)
            else:
                user = await self._verify_code(event.code) if isinstance(event, SignIn) else None
                await send_request(self._bus, BeginVisit(session=session_id, user=user))
        except CuecardError as error:
            raise ClientError("unavailable", f"Try again shortly: {error}") from None

    def handle_service_message(self, message: SessionMessage) -> None:
        match message:
            case PresenceChanged(sighting=presence):
                self._events.emit("cuecard.presence", event=presence.event, user=presence.user)
            case FaceMoved():
                self._events.emit("cuecard.face", x=message.x, y=message.y, size=message.size)
            case VisionNotice():
                self._events.emit("cuecard.notice", message=message.message, source="camera")

    async def run(self) -> NoReturn:
        """Assign a `vision` worker only while frames are arriving."""
        was_assigned = True
        while True:
            await self._frame_received.wait()
            self._frame_received.clear()
            is_assigned = await self._assignment.assign_optional_worker("vision")
            if was_assigned and not is_assigned:
                self._events.emit("cuecard.notice", message=NO_VISION_NOTICE, source="camera")
            was_assigned = is_assigned
            await asyncio.sleep(0 if is_assigned else LEASE_RENEWAL_SECONDS)

    async def _verify_code(self, code: str) -> str:
        await self._sign_in_throttle.charge_cost(SIGN_IN_COST_SECONDS)
        if user := await self._codes.find_user(code):
            return user
        raise ClientError("wrong_code", "That code is not right. Check it, or ask for a new one.")
