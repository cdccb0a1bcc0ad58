"""A session has one owner, for as long as that replica's heartbeat lasts."""

import asyncio

import pytest

from cuecard.cluster import session_leases
from cuecard.cluster.session_lease_records import HeartbeatRecord
from cuecard.cluster.session_leases import LeaseHeldError, SessionLease, SessionLeaseManager
from cuecard.concurrency.tasks import run_in_background
from cuecard.runtime.context import open_runtime
from cuecard.settings import Settings


@pytest.fixture
async def runtime(tmp_path, enter_context):
    return await enter_context(open_runtime(Settings(data_dir=tmp_path)))


async def test_of_several_claims_one_wins_and_the_others_get_its_replica_id(runtime):
    managers = [SessionLeaseManager(runtime, "audio") for _ in range(4)]
    results = await asyncio.gather(
        *(manager.acquire_lease("s") for manager in managers), return_exceptions=True
    )
    (winner,) = [
        manager
        for manager, result in zip(managers, results, strict=True)
        if isinstance(result, SessionLease)
    ]
    owner_ids = [result.owner_id for result in results if isinstance(result, LeaseHeldError)]
    assert owner_ids == [winner.replica_id] * 3
    with pytest.raises(LeaseHeldError, match=winner.replica_id):
        await winner.acquire_lease("s")


async def test_an_owner_whose_heartbeat_expired_is_replaced_and_detects_it(runtime, monkeypatch):
    monkeypatch.setattr(session_leases, "LEASE_RENEWAL_SECONDS", 0.01)
    frozen, standby = SessionLeaseManager(runtime, "audio"), SessionLeaseManager(runtime, "audio")
    old_lease = await frozen.acquire_lease("s")
    await runtime.store.delete(HeartbeatRecord.build_key(frozen.replica_id))
    new_lease = await standby.acquire_lease("s")
    assert new_lease.epoch > old_lease.epoch
    async with run_in_background(frozen.run()):
        await old_lease.lost.wait()
    await frozen.release_lease(old_lease)
    with pytest.raises(LeaseHeldError, match=standby.replica_id):
        await frozen.acquire_lease("s")


async def test_a_released_lease_is_available_immediately(runtime):
    leaving, standby = SessionLeaseManager(runtime, "audio"), SessionLeaseManager(runtime, "audio")
    await leaving.release_lease(old_lease := await leaving.acquire_lease("s"))
    assert (await standby.acquire_lease("s")).epoch > old_lease.epoch
