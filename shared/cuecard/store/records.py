"""Typed records. Each is stored as JSON beside the version of its format."""

import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from itertools import batched
from typing import Any, ClassVar, Self

from pydantic import BaseModel, PrivateAttr
from pydantic_core import from_json

from cuecard.errors import UnsupportedFormatError
from cuecard.store.protocol import ABSENT, Entry, Store

READ_BATCH_SIZE = 200

type Migration = Callable[[dict[str, Any]], dict[str, Any]]


class Record(BaseModel):
    """A stored value. To rename or reshape a field, raise `format` and add a migration."""

    kind: ClassVar[str]
    format: ClassVar[int] = 1
    migrations: ClassVar[Mapping[int, Migration]] = {}
    """`migrations[n]` converts a JSON value, nested records included, from format n to n + 1."""

    _revision: int = PrivateAttr(ABSENT)

    @property
    def revision(self) -> int:
        """The store's revision when this was last loaded or saved."""
        return self._revision

    @classmethod
    def build_key(cls, name: str) -> str:
        return f"{cls.kind}:{name}"

    @classmethod
    async def list_names(
        cls, store: Store, prefix: str = "", after: str = "", limit: int = sys.maxsize
    ) -> list[str]:
        keys = await store.list_keys(cls.build_key(prefix), cls.build_key(after), limit)
        return [key.partition(":")[2] for key in keys]

    @classmethod
    async def load_all(cls, store: Store, prefix: str = "") -> list[Self]:
        return await load_records(store, cls, await cls.list_names(store, prefix))

    @classmethod
    async def delete_all(cls, store: Store, prefix: str) -> None:
        for key in await store.list_keys(cls.build_key(prefix)):
            await store.delete(key)

    def encode(self) -> bytes:
        return b'{"format":%d,"value":%b}' % (self.format, self.model_dump_json().encode())

    @classmethod
    def decode(cls, entry: Entry, name: str = "") -> Self:
        """Decode `entry`, migrating an older format in memory. The next save persists it."""
        envelope = from_json(entry.data)
        value, value_format = envelope.get("value"), envelope["format"]
        while value_format != cls.format and value_format in cls.migrations:
            value = cls.migrations[value_format](value)
            value_format += 1
        if value_format != cls.format:
            raise UnsupportedFormatError(
                f"{cls.build_key(name)} is stored in format {envelope['format']}, and this "
                f"release of Cuecard reads format {cls.format}; it was left as it is"
            )
        record = cls.model_validate(value)
        record._revision = entry.revision
        return record


async def load_record[RecordT: Record](
    store: Store, record_type: type[RecordT], name: str
) -> RecordT | None:
    entry = await store.get(record_type.build_key(name))
    return entry and record_type.decode(entry, name)


async def load_records[RecordT: Record](
    store: Store, record_type: type[RecordT], names: Sequence[str]
) -> list[RecordT]:
    return list((await load_records_by_name(store, record_type, names)).values())


async def load_records_by_name[RecordT: Record](
    store: Store, record_type: type[RecordT], names: Sequence[str]
) -> dict[str, RecordT]:
    """Load the records with `names`, skipping those that do not exist."""
    return {
        name: record_type.decode(entry, name)
        async for name, entry in read_entries(store, record_type, names)
    }


async def read_entries(
    store: Store, record_type: type[Record], names: Iterable[str]
) -> AsyncIterator[tuple[str, Entry]]:
    """Yield each existing record undecoded, in batches so that live turns are not delayed."""
    for batch in batched(names, READ_BATCH_SIZE, strict=False):
        entries = await store.get_many([record_type.build_key(name) for name in batch])
        for name, entry in zip(batch, entries, strict=True):
            if entry:
                yield name, entry


async def save_record(store: Store, name: str, record: Record, ttl: float | None = None) -> bool:
    """Write a new or loaded record by compare-and-set, and return False on a conflict."""
    revision = await store.put(
        record.build_key(name), record.encode(), expect=record._revision, ttl=ttl
    )
    record._revision = revision or record._revision
    return revision is not None
