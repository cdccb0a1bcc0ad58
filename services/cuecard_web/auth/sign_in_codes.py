"""Codes with which users sign in at a kiosk. Only their hashes are stored."""

import hashlib
import re
import secrets

from cuecard.store import Record, Store, load_record

CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # Omits characters that are easily confused.
CODE_LENGTH = 10


class SignInCode(Record):
    """Maps a code to its user. The record's name is the code's hash."""

    kind = "code"

    user: str


class ActiveSignInCode(Record):
    """Identifies a user's only valid code. The record's name is the user id."""

    kind = "code-of"

    hash: str


class SignInCodeRepository:
    """Issues, verifies and revokes sign-in codes, of which each user has at most one."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def issue_code(self, user: str) -> str:
        await self.revoke_code(user)
        code = "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_LENGTH))
        await self._store.put(
            ActiveSignInCode.build_key(user), ActiveSignInCode(hash=_hash_code(code)).encode()
        )
        await self._store.put(
            SignInCode.build_key(_hash_code(code)), SignInCode(user=user).encode()
        )
        return f"{code[: CODE_LENGTH // 2]}-{code[CODE_LENGTH // 2 :]}"

    async def find_user(self, typed_code: str) -> str | None:
        code = await load_record(self._store, SignInCode, _hash_code(typed_code))
        active_code = code and await load_record(self._store, ActiveSignInCode, code.user)
        return (
            code.user
            if code and active_code and active_code.hash == _hash_code(typed_code)
            else None
        )

    async def has_code(self, user: str) -> bool:
        return await self._store.get(ActiveSignInCode.build_key(user)) is not None

    async def revoke_code(self, user: str) -> bool:
        if active_code := await load_record(self._store, ActiveSignInCode, user):
            await self._store.delete(SignInCode.build_key(active_code.hash))
            await self._store.delete(ActiveSignInCode.build_key(user))
        return active_code is not None


def _hash_code(typed_code: str) -> str:
    return hashlib.sha256(re.sub(r"[\W_]", "", typed_code).upper().encode()).hexdigest()
