"""Erases a user from every service, and retries from a stored intent until all have confirmed."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NoReturn

from cuecard.bus.rpc import send_request
from cuecard.erasures import PENDING_ERASURES_RECORD_NAME, DataOwner, Erasure, PendingErasures
from cuecard.errors import ConflictError, CuecardError, UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.users import DeleteUser
from cuecard.messages.vision import DeleteFaces
from cuecard.runtime.context import Runtime
from cuecard.store import save_record
from cuecard_web.auth.sign_in_codes import SignInCodeRepository
from cuecard_web.auth.tokens import CredentialRepository

RETRY_INTERVAL_SECONDS = 1.0
MAX_PENDING_COUNT = 1000
# Credentials and faces are erased first; otherwise a visit could start and write new data.
ERASURE_ORDER: tuple[DataOwner, ...] = ("web", "vision", "prompt")


class UserDataEraser:
    """Records and performs erasures. Any replica of `web` completes one that another recorded."""

    def __init__(self, runtime: Runtime) -> None:
        self._bus = runtime.bus
        self._clock = runtime.clock
        self._store = runtime.store
        self._codes = SignInCodeRepository(runtime.store)
        self._credentials = CredentialRepository(runtime)

    async def erase_user(self, user: str, *, is_face_only: bool = False) -> bool:
        """Return whether any service had data on `user`.

        Raises:
            UnavailableError: A service has not confirmed yet. The erasure stays pending.
        """
        erasure_id = generate_id("e")
        erasure = await self._record_intent(erasure_id, user, is_face_only=is_face_only)
        had_data, errors = await self._attempt_erasure(erasure)
        if errors:
            causes = "; ".join(f"{service} ({error})" for service, error in errors.items())
            raise UnavailableError(
                f"'{user}' is not fully erased yet. The erasure is recorded, and completes by "
                f"itself once these services respond: {causes}"
            )
        return had_data or erasure.id != erasure_id

    async def list_pending(self) -> list[Erasure]:
        return list((await PendingErasures.load(self._store)).by_user.values())

    async def require_not_pending(self, user: str, *, writes_face: bool) -> None:
        """Reject a write that a pending erasure of `user` would delete."""
        erasure = (await PendingErasures.load(self._store)).by_user.get(user)
        if erasure and (writes_face or not erasure.is_face_only):
            services = ", ".join(erasure.pending_services)
            raise ConflictError(f"'{user}' is still being erased, by: {services}")

    async def retry_pending(self) -> NoReturn:
        seen_ids: set[str] = set()
        while True:
            await asyncio.sleep(RETRY_INTERVAL_SECONDS)
            with suppress(CuecardError):
                erasures, failed_services = await self.list_pending(), set[DataOwner]()
                # A new erasure is left to the request that recorded it, for one interval.
                for erasure in (pending for pending in erasures if pending.id in seen_ids):
                    _, errors = await self._attempt_erasure(
                        erasure, skipped_services=failed_services
                    )
                    failed_services |= errors.keys()
                seen_ids = {erasure.id for erasure in erasures}

    async def _record_intent(self, erasure_id: str, user: str, *, is_face_only: bool) -> Erasure:
        def add_erasure(by_user: dict[str, Erasure]) -> None:
            previous = by_user.get(user)
            if not previous and len(by_user) >= MAX_PENDING_COUNT:
                raise UnavailableError(
                    f"'{user}' was not erased: {MAX_PENDING_COUNT} erasures are already pending"
                )
            if not previous or (previous.is_face_only and not is_face_only):
                by_user[user] = Erasure(
                    id=erasure_id,
                    user=user,
                    requested_at=self._clock.now(),
                    is_face_only=is_face_only,
                    pending_services=["vision"] if is_face_only else list(ERASURE_ORDER),
                )

        return (await self._update_pending(add_erasure))[user]

    async def _attempt_erasure(
        self, erasure: Erasure, skipped_services: Collection[DataOwner] = ()
    ) -> tuple[bool, dict[DataOwner, CuecardError]]:
        """Return whether there was any data, and the error of each service that failed."""
        had_data, errors, confirmed = False, dict[DataOwner, CuecardError](), set[DataOwner]()
        for service in (
            pending for pending in erasure.pending_services if pending not in skipped_services
        ):
            try:
                had_data |= await self._erase_in_service(service, erasure)
                confirmed.add(service)
            except CuecardError as error:
                errors[service] = error

        def remove_confirmed(by_user: dict[str, Erasure]) -> None:
            if (current := by_user.get(erasure.user)) and current.id == erasure.id:
                current.pending_services = [
                    service for service in current.pending_services if service not in confirmed
                ]
                if not current.pending_services:
                    del by_user[erasure.user]

        if confirmed:
            await self._update_pending(remove_confirmed)
            await self._store.purge_deleted_data()
        return had_data, errors

    async def _erase_in_service(self, service: DataOwner, erasure: Erasure) -> bool:
        user = erasure.user
        if service != "web":
            request_type = DeleteFaces if service == "vision" else DeleteUser
            return (
                await send_request(self._bus, request_type(user=user, erasure=erasure.id))
            ).had_data
        tokens = await self._credentials.list_for_user(user)
        for token in tokens:
            await self._credentials.revoke_grant(token.id)
        return await self._codes.revoke_code(user) or bool(tokens)

    async def _update_pending(
        self, mutate: Callable[[dict[str, Erasure]], None]
    ) -> dict[str, Erasure]:
        while True:
            pending = await PendingErasures.load(self._store)
            mutate(pending.by_user)
            if await save_record(self._store, PENDING_ERASURES_RECORD_NAME, pending):
                return pending.by_user
