"""A lease's renewal loop ends when the lease expires."""

import asyncio

import pytest

from cuecard.cluster.lease import LEASE_TTL_SECONDS, Lease


class FrozenStore:
    """A store whose writes never return."""

    async def put(self, *_, **__):
        await asyncio.Event().wait()


@pytest.mark.looptime
async def test_a_renewal_that_blocks_does_not_outlast_the_lease():
    await Lease(FrozenStore(), "key", b"owner", 1, LEASE_TTL_SECONDS).renew_until_lost()
    assert asyncio.get_running_loop().time() == pytest.approx(LEASE_TTL_SECONDS)
