"""Issued tokens and paired kiosks. Only hashes of their secrets are stored."""

import hashlib
import secrets
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from cuecard.errors import ConflictError, UnavailableError, UnsupportedFormatError
from cuecard.ids import generate_id
from cuecard.runtime.context import Runtime
from cuecard.store import Record, load_record, save_record
from cuecard.store.records import read_entries

TOKEN_PREFIX = "cuecard."
KIOSK_ID_PREFIX = "kiosk_"
PAIRING_CODE_TTL_SECONDS = 3600
KIOSK_TOKEN_TTL_SECONDS = 30 * 24 * 3600
TOKEN_RECHECK_INTERVAL_SECONDS = 2.0
"""Bounds the delay of a revocation whose notification is lost."""

Role = Literal["operator", "client"]


class Principal(BaseModel):
    """The role and identity that a token authenticates."""

    role: Role
    user: str | None = None
    device: str | None = None
    group: str | None = None
    robot: str | None = None


class Grant(Principal):
    """The metadata of an issued token, without its secret."""

    id: str
    issued_at: float
    expires_at: float
    paired: bool = True
    """False while a kiosk's secret is still its pairing code."""


class Credential(Record):
    """A stored grant, with the hashes of its valid secrets."""

    kind = "credential"

    grant: Grant
    hashes: list[str]
    """Newest last. The previous hash stays until the newest is used, in case delivery failed."""


class CredentialRepository:
    """Issues, verifies, renews and revokes tokens and pairing codes."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._clock = runtime.store, runtime.clock

    async def issue_secret(self, principal: Principal, ttl_seconds: float) -> tuple[Grant, str]:
        """Return a new grant and its secret: a pairing code for a kiosk, or otherwise a token."""
        now = self._clock.now()
        grant = Grant(
            id=KIOSK_ID_PREFIX + principal.device if principal.device else generate_id("token"),
            issued_at=now,
            expires_at=now + ttl_seconds,
            paired=principal.device is None,
            **principal.model_dump(),
        )
        issued = await self._add_secret(Credential(grant=grant, hashes=[]))
        if issued is None:
            raise ConflictError(f"There is already a kiosk '{principal.device}'; revoke it first.")
        return issued

    async def redeem_pairing_code(self, code: str) -> tuple[Grant, str] | None:
        credential = await self._find_valid_credential(code)
        if credential is None or credential.grant.paired:
            return None
        credential.hashes = []
        return await self._extend_kiosk_grant(credential)

    async def renew_kiosk_token(self, token: str) -> tuple[Grant, str] | None:
        while (credential := await self._find_valid_credential(token)) and credential.grant.device:
            credential.hashes = [_hash_secret(token)]
            if renewed := await self._extend_kiosk_grant(credential):
                return renewed
        return None

    async def verify_token(self, token: str) -> Grant | None:
        credential = await self._find_valid_credential(token)
        if credential is None or not credential.grant.paired:
            return None
        if credential.hashes[1:] == [_hash_secret(token)]:
            del credential.hashes[0]
            await self._save_credential(credential)
        return credential.grant

    async def wait_until_invalid(self, grant: Grant) -> None:
        """Return once `grant` has expired or been revoked. A kiosk's renewal extends it."""
        with self._store.watch(Credential.build_key(grant.id)) as watch:
            while True:
                with suppress(UnavailableError):
                    credential = await load_record(self._store, Credential, grant.id)
                    if credential is None or credential.grant.issued_at != grant.issued_at:
                        return
                    grant = credential.grant
                if (remaining_seconds := grant.expires_at - self._clock.now()) <= 0:
                    return
                await watch.wait(min(remaining_seconds, TOKEN_RECHECK_INTERVAL_SECONDS))

    async def list_grants(self) -> list[Grant]:
        grants, names = [], await Credential.list_names(self._store)
        async for name, entry in read_entries(self._store, Credential, names):
            with suppress(UnsupportedFormatError):
                grants.append(Credential.decode(entry, name).grant)
        return grants

    async def list_for_user(self, user: str) -> list[Grant]:
        return [grant for grant in await self.list_grants() if grant.user == user]

    async def revoke_grant(self, grant_id: str) -> bool:
        did_exist = await self._store.get(Credential.build_key(grant_id)) is not None
        await self._store.delete(Credential.build_key(grant_id))
        return did_exist

    async def _find_valid_credential(self, secret: str) -> Credential | None:
        grant_id = secret.removeprefix(TOKEN_PREFIX).partition(".")[0]
        credential = await load_record(self._store, Credential, grant_id[:100])
        # Comparing hashes leaks nothing of the secret through timing.
        if credential and _hash_secret(secret) in credential.hashes:
            return credential if self._clock.now() < credential.grant.expires_at else None
        return None

    async def _extend_kiosk_grant(self, credential: Credential) -> tuple[Grant, str] | None:
        credential.grant.paired = True
        credential.grant.expires_at = self._clock.now() + KIOSK_TOKEN_TTL_SECONDS
        return await self._add_secret(credential)

    async def _add_secret(self, credential: Credential) -> tuple[Grant, str] | None:
        secret = f"{TOKEN_PREFIX}{credential.grant.id}.{secrets.token_urlsafe(24)}"
        credential.hashes.append(_hash_secret(secret))
        return (credential.grant, secret) if await self._save_credential(credential) else None

    async def _save_credential(self, credential: Credential) -> bool:
        # A paired kiosk's record has no TTL, so that the operator can see that it has expired.
        grant = credential.grant
        ttl = (
            None if grant.device and grant.paired else max(1, grant.expires_at - self._clock.now())
        )
        return await save_record(self._store, grant.id, credential, ttl)


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
