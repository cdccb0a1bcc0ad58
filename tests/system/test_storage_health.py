"""A failing store is reported by `/readyz` and `cuecard doctor`."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from cuecard.cluster.instance_lock import lock_store
from cuecard.errors import CuecardError
from cuecard.store.redis import RedisStore
from cuecard.store.sqlite import SqliteStore
from tests.support import commands
from tests.support.client import wait_until

PAGE_BYTES = 4096


async def create_corrupt_database(path):
    """Overwrite a page of data that no start-up query reads."""
    async with SqliteStore.open(path) as store:
        await store.put("result:ana:run", b"x" * 50 * PAGE_BYTES)
    with closing(sqlite3.connect(path)) as database:
        (page_count,) = database.execute("PRAGMA page_count").fetchone()
    with path.open("r+b") as file:
        file.seek(page_count // 2 * PAGE_BYTES)
        file.write(b"\xff" * PAGE_BYTES)


async def wait_for_readiness(http, expected_status):
    async def get_matching_response():
        response = await http.get("/readyz")
        return response if response.status_code == expected_status else None

    return await wait_until(get_matching_response)


async def test_a_corrupt_page_fails_readiness_and_doctor(start_cuecard, tmp_path):
    await create_corrupt_database(tmp_path / "data" / "cuecard.db")
    doctor = await asyncio.to_thread(
        commands.run_cli, "doctor", "--json", data_dir=tmp_path / "data"
    )
    checks = {check["check"]: check for check in map(json.loads, doctor.stdout.splitlines())}
    assert not checks["store"]["ok"]
    assert "corrupt" in checks["store"]["detail"]
    cuecard = await start_cuecard()
    assert (await wait_for_readiness(cuecard.http, 503)).text == "not ready: store"


async def test_a_full_disk_fails_readiness_until_space_is_freed(cuecard, monkeypatch):
    with monkeypatch.context() as patch:
        full_disk_usage = shutil.disk_usage(".")._replace(free=0)
        patch.setattr(shutil, "disk_usage", lambda _: full_disk_usage)
        assert (await wait_for_readiness(cuecard.http, 503)).text == "not ready: store"
    assert (await wait_for_readiness(cuecard.http, 200)).text == "ready"


async def test_a_store_that_refuses_writes_fails_readiness(cuecard):
    store = cuecard.runtime.store
    await store._run_in_executor(lambda: store._database.execute("PRAGMA query_only = ON"))
    assert (await wait_for_readiness(cuecard.http, 503)).text == "not ready: store"


def test_a_second_up_on_one_data_directory_is_refused(tmp_path, small_models):
    with commands.run_server(tmp_path, **small_models):
        second = commands.run_cli("up", "--port", 0, data_dir=tmp_path / "data", **small_models)
    assert second.returncode == 1
    assert f"Another `cuecard up` is using the data directory {tmp_path / 'data'}" in second.stderr


async def test_a_second_in_process_bus_on_one_redis_is_refused(redis_url):
    async with RedisStore.open(redis_url) as store, lock_store(store):
        with pytest.raises(CuecardError, match="Another `cuecard up`"):
            async with lock_store(store):
                pass
