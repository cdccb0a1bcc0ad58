"""The contract tests that both stores must pass, with the records and leases built on them."""

import asyncio

import pytest
from redis.asyncio import Redis

from cuecard.cluster.lease import Lease, LeaseRecord, lock_mutex
from cuecard.errors import UnavailableError, UnsupportedFormatError
from cuecard.store import ABSENT, Record, load_record, save_record
from cuecard.store.redis import RedisStore
from cuecard.store.sqlite import SqliteStore
from testkit.harness.processes import find_free_port
from tests.support.client import wait_until_equal


@pytest.fixture(params=["sqlite", "redis"])
def open_store(request, tmp_path):
    if request.param == "sqlite":
        return lambda: SqliteStore.open(tmp_path / "new" / "store.db")
    url = request.getfixturevalue("redis_url")
    return lambda: RedisStore.open(url)


@pytest.fixture
async def store(open_store):
    async with open_store() as store:
        yield store


class CounterRecord(Record):
    """A minimal record."""

    kind = "tally"
    count: int = 0


async def test_written_data_persists_after_reopening(open_store):
    async with open_store() as store:
        revision = await store.put("k", b"\xff\0data")
    async with open_store() as store:
        assert await store.get("k") == (b"\xff\0data", revision)
        assert await store.get("other") is None


async def test_a_write_from_an_old_revision_is_refused(store):
    first = await store.put("k", b"a", expect=ABSENT)
    assert await store.put("k", b"b", expect=ABSENT) is None
    assert await store.put("k", b"b", expect=first) > first
    assert await store.put("k", b"c", expect=first) is None
    await store.delete("k", expect=first)
    assert (await store.get("k")).data == b"b"


async def test_repeating_a_write_whose_response_was_lost_succeeds(store):
    await store.put("k", b"a", expect=ABSENT)
    assert await store.put("k", b"a", expect=ABSENT)


async def test_revisions_keep_growing_after_deletion_and_expiry(store):
    first = await store.put("k", b"a")
    await store.delete("k")
    second = await store.put("k", b"b", expect=ABSENT, ttl=0.05)
    await wait_until_equal(lambda: store.get("k"), None)
    assert await store.list_keys("k") == []
    assert first < second < await store.put("k", b"c", expect=ABSENT)


async def test_revisions_grow_across_keys_and_restarts_when_the_clock_steps_back(
    tmp_path, step_clock
):
    async with SqliteStore.open(tmp_path / "store.db") as store:
        first = await store.put("k", b"a")
        await store.delete("k")
    step_clock(-3600)
    async with SqliteStore.open(tmp_path / "store.db") as store:
        assert first < await store.put("k", b"b") < await store.put("other", b"c")


async def test_redis_revisions_grow_when_the_servers_clock_is_behind_them(redis_url):
    async with RedisStore.open(redis_url) as store, Redis.from_url(redis_url) as client:
        one_hour_ahead = await store.put("k", b"a") + 3600 * 10**6
        await client.hset("cuecard:k", "revision", one_hour_ahead)
        first = await store.put("k", b"b")
        await store.delete("k")
        assert first < await store.put("k", b"c") < await store.put("other", b"d")


async def test_an_allocated_revision_is_ordered_with_writes_and_adds_no_key(store):
    assert await store.put("a", b"") < await store.allocate_revision() < await store.put("b", b"")
    assert await store.list_keys("") == ["a", "b"]


@pytest.mark.parametrize("prefix", ["a:", "a*", "a%", "a[", "a_"])
async def test_a_prefix_is_text_and_not_a_pattern(store, prefix):
    for key in ("a:1", "a*1", "a%1", "a[1", "a_1", "b:1"):
        await store.put(key, b"")
    assert await store.list_keys(prefix) == [f"{prefix}1"]


async def test_keys_are_listed_in_pages_without_deleted_ones(store, monkeypatch):
    monkeypatch.setattr("cuecard.store.redis.MAX_KEYS_PER_SCRIPT", 2)
    for key in ("b:é", "b:3", "a:1", "b:", "b:1", "b:2", "b:4", "c:1"):
        await store.put(key, b"")
    await store.delete("b:2")
    assert await store.list_keys("b:") == ["b:", "b:1", "b:3", "b:4", "b:é"]
    assert await store.list_keys("b:", after="a", limit=3) == ["b:", "b:1", "b:3"]
    assert await store.list_keys("b:", after="b:3") == ["b:4", "b:é"]
    assert await store.list_keys("b:", after="c") == []


async def test_redis_indexes_keys_that_were_written_without_the_index_once(redis_url):
    async with Redis.from_url(redis_url) as client:
        async with RedisStore.open(redis_url) as store:
            await store.put("k:deleted", b"")
        await client.delete("cuecard:k:deleted")
        for key in ("cuecard:k:1", "cuecard:k:2"):
            await client.hset(key, mapping={"data": "", "revision": 1})
        for _ in range(2):
            async with RedisStore.open(redis_url) as store:
                assert await store.list_keys("k:") == ["k:1", "k:2"]
        assert (await client.info("commandstats"))["cmdstat_scan"]["calls"] == 1


async def test_the_redis_index_retains_no_deleted_or_expired_key(redis_url):
    async with RedisStore.open(redis_url) as store, Redis.from_url(redis_url) as client:
        await store.put("k:expired", b"", ttl=0.01)
        await store.put("k:deleted", b"", ttl=60)
        await store.delete("k:deleted")

        async def list_redis_keys():
            await store.check_health()
            return await client.keys()

        await wait_until_equal(list_redis_keys, [b"cuecard:last-revision"])


async def test_a_watch_reports_changed_data_and_deletion_under_its_prefix(store):
    await store.put("k:renewed", b"a")
    with store.watch("k:1") as watch, store.watch("k:renewed") as renewal_watch:
        await store.put("k:10", b"a")
        await watch.wait(3600)
        with store.watch("k:last") as last_watch:
            renewal_watch.changed.clear()  # A new subscription wakes every watch.
            await store.put("k:renewed", b"a", ttl=60)
            await store.delete("k:10")
            await store.put("k:last", b"a")
            await last_watch.wait(3600)
        assert watch.changed.is_set()
        assert not renewal_watch.changed.is_set()


async def test_a_redis_watch_wakes_when_its_subscription_is_restored(redis_url):
    async with RedisStore.open(redis_url) as store, Redis.from_url(redis_url) as client:
        with store.watch("k:") as watch:
            await watch.wait(3600)
            assert await client.client_kill_filter(_type="pubsub") == 1
            await watch.wait(3600)
            await store.put("k:1", b"a")
            await asyncio.wait_for(watch.changed.wait(), 60)


async def test_racing_writers_lose_no_update(open_store):
    class WritersRecord(Record):
        """A record to which each writer appends its index."""

        kind = "names"
        writers: list[int] = []

    async def add_writer(name):
        async with open_store() as store:
            while True:
                record = await load_record(store, WritersRecord, "all") or WritersRecord()
                if await save_record(
                    store, "all", record.model_copy(update={"writers": [*record.writers, name]})
                ):
                    return

    async with open_store() as store:
        await asyncio.gather(*map(add_writer, range(10)))
        assert sorted((await load_record(store, WritersRecord, "all")).writers) == list(range(10))


async def test_a_record_carries_its_format_and_a_newer_format_is_rejected(store):
    await save_record(store, "a", CounterRecord(count=3))
    assert (await store.get("tally:a")).data == b'{"format":1,"value":{"count":3}}'
    await store.put("tally:a", b'{"format":2,"value":{}}')
    with pytest.raises(UnsupportedFormatError, match="format 2"):
        await load_record(store, CounterRecord, "a")


async def test_a_lease_has_one_owner_and_the_next_has_a_higher_epoch(store):
    leases = await asyncio.gather(*(Lease.acquire(store, "s") for _ in range(5)))
    (first,) = filter(None, leases)
    await first.release()
    assert (await Lease.acquire(store, "s")).epoch > first.epoch


async def test_an_expired_owner_detects_the_loss_and_cannot_release_the_new_lease(store):
    expired_lease = await Lease.acquire(store, "s")
    await store.delete(LeaseRecord.build_key("s"))
    await Lease.acquire(store, "s")
    await asyncio.wait_for(expired_lease.renew_until_lost(), 10)
    await expired_lease.release()
    assert await Lease.is_held(store, "s")


async def test_a_mutex_admits_one_task_at_a_time(store):
    async def increment_counter():
        async with lock_mutex(store, "counter"):
            record = await load_record(store, CounterRecord, "a") or CounterRecord()
            record.count += 1
            return await save_record(store, "a", record)

    assert all(await asyncio.gather(*(increment_counter() for _ in range(8))))
    assert await store.list_keys("lease:") == []


async def test_an_unreachable_redis_is_named_without_its_password():
    address = f"127.0.0.1:{find_free_port()}"
    with pytest.raises(UnavailableError, match=f"redis://{address}") as error_info:
        async with RedisStore.open(f"redis://:hunter2@{address}"):
            pass
    assert "hunter2" not in str(error_info.value)
