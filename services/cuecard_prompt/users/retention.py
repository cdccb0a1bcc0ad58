"""Deletes results, progress and summaries that are older than `CUECARD_RETENTION_DAYS`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NoReturn

from cuecard.errors import UnavailableError, UnsupportedFormatError
from cuecard.runtime.context import Runtime
from cuecard.store import Record, Store, save_record
from cuecard.store.records import READ_BATCH_SIZE, read_entries
from cuecard_prompt.users.repository import UserRecord
from cuecard_prompt.users.results import StoredResult

SWEEP_INTERVAL_SECONDS = 3600
SECONDS_PER_DAY = 24 * 3600


async def enforce_retention(runtime: Runtime, days: float) -> NoReturn:
    while True:
        with suppress(UnavailableError):
            await delete_expired_data(runtime.store, runtime.clock.now(), days)
        await asyncio.sleep(SWEEP_INTERVAL_SECONDS)


async def delete_expired_data(store: Store, now: float, days: float) -> None:
    """Delete data that was last used over `days` ago. Profiles and faces are retained."""
    cutoff_time, has_deleted = now - days * SECONDS_PER_DAY, False
    async for name, stored in _iterate_readable_records(store, StoredResult):
        if stored.result.updated_at < cutoff_time:
            await store.delete(StoredResult.build_key(name), expect=stored.revision)
            has_deleted = True
    async for name, record in _iterate_readable_records(store, UserRecord):
        if (pruned := _remove_expired_fields(record, now, cutoff_time)) != record:
            has_deleted |= await save_record(store, name, pruned)
    if has_deleted:
        await store.purge_deleted_data()


async def _iterate_readable_records[RecordT: Record](
    store: Store, record_type: type[RecordT]
) -> AsyncIterator[tuple[str, RecordT]]:
    after = ""
    while names := await record_type.list_names(store, "", after, READ_BATCH_SIZE):
        async for name, entry in read_entries(store, record_type, names):
            with suppress(UnsupportedFormatError):
                yield name, record_type.decode(entry, name)
        after = names[-1]


def _remove_expired_fields(record: UserRecord, now: float, cutoff_time: float) -> UserRecord:
    pruned = record.model_copy()
    pruned.progress = {
        name: progress
        for name, progress in record.progress.items()
        if progress.updated_at >= cutoff_time
    }
    if record.spoke_at is None and (record.summary or record.unsummarised):
        pruned.spoke_at = now  # The age is unknown, so the retention period starts now.
    elif record.spoke_at is not None and record.spoke_at < cutoff_time:
        pruned.summary, pruned.unsummarised = "", []
    return pruned
