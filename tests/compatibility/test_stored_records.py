"""Each record that the release stored decodes and encodes again with every field intact."""

import json

import pytest

from tests.compatibility.flattening import flatten_value
from tests.compatibility.internals import RedisStore, SqliteStore, find_record_classes
from tests.compatibility.stored_data import read_json, restore_redis, restore_sqlite

RELEASED_RECORDS = {
    key.removeprefix("cuecard:"): json.loads(fields["data"])["value"]
    for key, fields in read_json("records.redis.json").items()
}
# Kinds that were added after the release, and so have no fixture.
NEW_KINDS = {"erasures"}
# Keys that are no longer read.
RETIRED_KEYS = {
    "bulletin:latest",  # It expires in 10 minutes, and JetStream redelivers its change.
}
# A released path, and its path after migration, or None if it is dropped on purpose.
CHANGED_PATHS = {
    # These timestamps ordered a live session against scenario changes and library reloads.
    # Log positions and revisions replace them, and cannot be derived from them.
    "conversation.opened_at": None,
    "conversation.copied_at": None,
    "conversation.last_change": None,
    "conversation.last_change_at": None,
    "conversation.session": "conversation.session.id",
    "conversation.visit": "conversation.visit.id",
    "conversation.set_aside": "conversation.visit.suspended_runs",
    "conversation.withheld": "conversation.visit.withheld_runs",
    "conversation.before_turn.errand": "conversation.run.checkpoint.robot_request",
    "conversation.before_turn": "conversation.run.checkpoint",
    "conversation.errand": "conversation.robot.request",
    "conversation.under_way": "conversation.robot.active",
    "conversation.news": "conversation.robot.status_message",
    **{
        f"conversation.{name}": f"conversation.{section}.{name}"
        for section, names in {
            "session": "device group robot opened_by agent scene camera",
            "visit": "person awaits_visitor history replies last_reply last_turn_at",
            "run": "scenario inline shared progress resumed greeted greeting_reply asked",
            "tools": "offered call outcomes",
        }.items()
        for name in names.split()
    },
}


def get_kind(key):
    return key.partition(":")[0]


def apply_changed_paths(line):
    for old_path, new_path in CHANGED_PATHS.items():
        if line.startswith((f"{old_path}:", f"{old_path}.", f"{old_path}[")):
            return new_path and new_path + line.removeprefix(old_path)
    return line


@pytest.fixture(params=["sqlite", "redis"])
async def store(request, tmp_path, enter_context):
    if request.param == "sqlite":
        return await enter_context(SqliteStore.open(restore_sqlite("records", tmp_path)))
    restore_redis("records", redis_url := request.getfixturevalue("redis_url"))
    return await enter_context(RedisStore.open(redis_url))


async def test_every_stored_field_survives_a_round_trip(store, subtests):
    record_classes = find_record_classes()
    for key in sorted(RELEASED_RECORDS.keys() - RETIRED_KEYS):
        with subtests.test(key=key):
            kind = get_kind(key)
            record = record_classes[kind].decode(await store.get(key))
            actual = set(flatten_value(json.loads(record.encode())["value"], kind))
            expected = map(apply_changed_paths, flatten_value(RELEASED_RECORDS[key], kind))
            assert [line for line in expected if line and line not in actual] == []


def test_every_kind_has_a_fixture_or_is_listed_as_new():
    assert find_record_classes().keys() - map(get_kind, RELEASED_RECORDS) == NEW_KINDS
