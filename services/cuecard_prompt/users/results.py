"""Stores the result of each run, fenced so that a stale copy of the run never replaces it."""

import hashlib
from typing import NamedTuple

from cuecard.messages.users import ScenarioResult
from cuecard.store import Record, Store, load_record, save_record
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.progress_versions import includes_versions


class StoredResult(Record):
    """The stored result of one run, named `user:run`."""

    kind = "result"

    result: ScenarioResult
    versions: dict[str, int] = {}
    """The version vector of the progress from which `result` was built."""

    def is_replaceable_by(self, progress: Progress, visit_id: str) -> bool:
        # Only the visit that finished a run may correct it, when its last turn is cued again.
        is_final = self.result.status != "in_progress" and visit_id not in self.versions
        return not is_final and includes_versions(progress.versions, self.versions)


class SavedResult(NamedTuple):
    """The id and store revision of a saved result."""

    result_id: str
    revision: int


class ResultRepository:
    """Saves and deletes the results of all users."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def save(
        self, user: str, scenario: str, progress: Progress, visit_id: str
    ) -> SavedResult | None:
        """Store the result of `progress`, or return None if the stored one supersedes it.

        If another visit has advanced the run since this one loaded it, the user's answers here
        go to a result of their own, so neither visit's work is lost. Repeating a call is safe.
        """
        result_id = progress.result_id or progress.run
        may_create = True
        while True:
            name = f"{user}:{result_id}"
            stored = await load_record(self._store, StoredResult, name)
            if stored and includes_versions(stored.versions, progress.versions):
                is_same = stored.versions == progress.versions
                return SavedResult(result_id, stored.revision) if is_same else None
            if stored and not stored.is_replaceable_by(progress, visit_id):
                result_id, may_create = _derive_fork_id(result_id, visit_id), progress.is_attended
                continue
            if not (stored or may_create):
                return None
            result = _build_result(user, scenario, result_id, progress)
            record = (stored or StoredResult(result=result)).model_copy(
                update={"result": result, "versions": progress.versions}
            )
            if await save_record(self._store, name, record):
                return SavedResult(result_id, record.revision)

    async def delete(self, user: str, result_id: str) -> None:
        await self._store.delete(StoredResult.build_key(f"{user}:{result_id}"))

    async def delete_all(self, user: str) -> None:
        await StoredResult.delete_all(self._store, f"{user}:")


def _derive_fork_id(result_id: str, visit_id: str) -> str:
    return f"run_{hashlib.sha256(f'{result_id}:{visit_id}'.encode()).hexdigest()[:16]}"


def _build_result(user: str, scenario: str, result_id: str, progress: Progress) -> ScenarioResult:
    return ScenarioResult(
        **progress.score.model_dump(),
        user=user,
        scenario=scenario,
        run=result_id,
        started_at=progress.started_at or 0,
        updated_at=progress.updated_at,
        status="stopped"
        if progress.stopped
        else "completed"
        if progress.finished
        else "in_progress",
        stage=progress.stage,
    )
