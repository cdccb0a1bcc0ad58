"""Opens, resumes and closes a session, in the store and in `prompt`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

from cuecard.bus.rpc import publish_message, send_hedged_request, send_request
from cuecard.cluster.session_presence import PRESENCE_TTL_SECONDS, SessionPresence
from cuecard.errors import CuecardError, NotFoundError, UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.scenario_changes import ScenarioChange
from cuecard.messages.sessions import (
    CloseSession,
    ConnectionSuperseded,
    OpenSession,
    ResumeSession,
    SessionClosed,
    SessionView,
)
from cuecard.runtime.context import Runtime
from cuecard.store.protocol import ABSENT
from cuecard_web.sessions.resume_tokens import RESUME_GRACE_SECONDS, ResumeToken, SessionGoneError

OPEN_TIMEOUT_SECONDS = 8
SUPERSEDE_TIMEOUT_SECONDS = 0.25


class SessionLifecycle:
    """Maintains one connection's session: its presence record and its resume token."""

    def __init__(
        self, runtime: Runtime, presence: SessionPresence, resume_token: ResumeToken | None
    ) -> None:
        self._runtime = runtime
        self._bus, self._store = runtime.bus, runtime.store
        self.id = presence.session
        self._presence = presence
        self._resume_token = resume_token and resume_token.model_copy(
            update={"connection": generate_id("c")}
        )
        self.epoch = 0
        """Increases with each connection that resumes the session."""
        self.close_reason: Literal["closed", "resumable", "superseded"] = "closed"
        """The state in which the session is left when this connection ends."""

    async def open(self, scenario: str | None, robot: str | None) -> SessionView:
        log_position = None
        with suppress(UnavailableError):  # Without JetStream no earlier change is waiting either.
            log_position = await self._bus.get_log_position(ScenarioChange.topic)
        presence = self._presence = self._presence.model_copy(
            update={"opened_position": log_position}
        )
        request = OpenSession(
            session=self.id,
            scenario=scenario,
            user=presence.user,
            device=presence.device,
            group=presence.group,
            robot=robot,
            is_preview=presence.is_preview,
            opened_position=log_position,
        )
        return await send_hedged_request(
            self._bus, request, OPEN_TIMEOUT_SECONDS, max_failures=1, hedge_delay=1
        )

    async def take_over(self) -> None:
        """Fence the previous connection, which may be half-open or on a frozen replica."""
        self.epoch = await self._put_resume_token() or 0
        with suppress(UnavailableError):
            await send_request(
                self._bus,
                ConnectionSuperseded(session=self.id, epoch=self.epoch),
                SUPERSEDE_TIMEOUT_SECONDS,
            )

    async def resume(self) -> SessionView:
        self.close_reason = "resumable"
        try:
            request = ResumeSession(session=self.id)
            return await send_hedged_request(
                self._bus, request, OPEN_TIMEOUT_SECONDS, max_failures=1
            )
        except NotFoundError:
            self.close_reason = "closed"
            raise SessionGoneError from None

    @asynccontextmanager
    async def finalize_on_exit(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            with suppress(CuecardError):  # Leftover records expire or are swept.
                await self._renew_resume_token()
                if self.close_reason != "superseded":
                    await publish_message(self._bus, SessionClosed(session=self.id))
                if self.close_reason == "closed":
                    await close_session(self._runtime, self.id)
                elif self.close_reason == "resumable":  # Scenario changes must still find it.
                    self._presence = self._presence.model_copy(update={"away": True})
                    await self._write_presence(RESUME_GRACE_SECONDS)

    async def register_presence(self, user: str | None) -> None:
        self._presence = self._presence.model_copy(update={"user": user, "away": False})
        await self._write_presence()

    async def change_user(self, user: str | None) -> None:
        self._presence = self._presence.model_copy(update={"user": user})
        with suppress(UnavailableError):
            await self._write_presence()

    async def maintain_presence(self) -> None:
        """Renew the presence record until another connection takes the session over."""
        while self.close_reason != "superseded":
            await asyncio.sleep(PRESENCE_TTL_SECONDS / 3)
            with suppress(UnavailableError):
                await self._write_presence()

    async def _write_presence(self, ttl_seconds: float = PRESENCE_TTL_SECONDS) -> None:
        await self._renew_resume_token()
        if self.close_reason != "superseded":
            await self._store.put(
                SessionPresence.build_key(self.id), self._presence.encode(), ttl=ttl_seconds
            )

    async def _renew_resume_token(self) -> None:
        """Renew by compare-and-set, so that a takeover just after the read is not overwritten."""
        while self._resume_token and self.close_reason != "superseded":
            entry = await self._store.get(ResumeToken.build_key(self.id))
            if entry and ResumeToken.decode(entry).connection != self._resume_token.connection:
                self.close_reason = "superseded"
            elif await self._put_resume_token(entry.revision if entry else ABSENT):
                return

    async def _put_resume_token(self, expected_revision: int | None = None) -> int | None:
        if self._resume_token is None:
            return None
        self._resume_token.presence = self._presence.model_copy(update={"user": None})
        key, data = ResumeToken.build_key(self.id), self._resume_token.encode()
        return await self._store.put(key, data, expect=expected_revision, ttl=RESUME_GRACE_SECONDS)


async def close_session(runtime: Runtime, session_id: str) -> None:
    await runtime.store.delete(SessionPresence.build_key(session_id))
    await runtime.store.delete(ResumeToken.build_key(session_id))
    await send_hedged_request(runtime.bus, CloseSession(session=session_id), 2, max_failures=1)
