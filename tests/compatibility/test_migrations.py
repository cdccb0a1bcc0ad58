"""A record migrates an older format when decoded, and refuses one that it cannot reach."""

import json

import pytest

from cuecard.errors import CuecardError
from cuecard.store import Record, load_record, save_record
from tests.compatibility.internals import SqliteStore

KEY = "timer:kitchen"


class Timer(Record):
    """A record whose field was renamed twice."""

    kind = "timer"
    format = 3
    migrations = {
        1: lambda value: {"seconds": value["minutes"] * 60},
        2: lambda value: {"milliseconds": value["seconds"] * 1000},
    }

    milliseconds: int = 0


@pytest.fixture
async def store(tmp_path, enter_context):
    return await enter_context(SqliteStore.open(tmp_path / "cuecard.db"))


async def put_value(store, value_format, value):
    await store.put(KEY, json.dumps({"format": value_format, "value": value}).encode())
    return await store.get(KEY)


@pytest.mark.parametrize(
    ("value_format", "value"),
    [(1, {"minutes": 2}), (2, {"seconds": 120}), (3, {"milliseconds": 120_000})],
)
async def test_migrations_run_in_order_from_the_stored_format(store, value_format, value):
    await put_value(store, value_format, value)
    assert (await load_record(store, Timer, "kitchen")).milliseconds == 120_000


async def test_loading_does_not_write(store):
    entry = await put_value(store, 1, {"minutes": 2})
    await load_record(store, Timer, "kitchen")
    assert await store.get(KEY) == entry


async def test_a_migrated_record_is_saved_in_the_current_format(store):
    await put_value(store, 1, {"minutes": 2})
    await save_record(store, "kitchen", await load_record(store, Timer, "kitchen"))
    stored = json.loads((await store.get(KEY)).data)
    assert stored == {"format": 3, "value": {"milliseconds": 120_000}}


@pytest.mark.parametrize("value_format", [0, 4])
async def test_a_format_without_a_migration_is_refused_and_not_modified(store, value_format):
    entry = await put_value(store, value_format, {"hours": 1})
    with pytest.raises(CuecardError, match=f"format {value_format}"):
        await load_record(store, Timer, "kitchen")
    assert await store.get(KEY) == entry
