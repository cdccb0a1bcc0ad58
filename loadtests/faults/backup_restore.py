"""Backs up, wipes and restores Redis as docs/deployment.md describes, while the services run."""

import asyncio
import json
import shutil
from pathlib import Path
from typing import Any

from redis.asyncio import Redis

from loadtests.faults.deployment import Deployment, wait_until
from loadtests.faults.invariants import ExperimentResult
from testkit.clients.conversation_client import open_conversation_client

USER_ID = "restored"
REDIS_FILES = ("appendonlydir", "dump.rdb")
QUIZ_SCENARIO = {
    "name": "quiz",
    "instructions": "Ask.",
    "stages": [{"name": "one", "ask": "Ready?"}, {"name": "two", "ask": "Sure?"}],
}


async def run_backup_restore(deployment: Deployment, result: ExperimentResult) -> None:
    await _create_test_data(deployment)
    before, backup_directory = await _fetch_stored_data(deployment), deployment.directory / "backup"
    result.require(before["progress"] == {"quiz": "two"}, f"nothing to back up: {before}")
    await _rewrite_aof(deployment.cluster.redis_url)
    await _restart_redis(deployment, move=(deployment.directory, backup_directory))
    wiped = await _fetch_stored_data(deployment)
    result.require(not any(wiped.values()), f"the wipe left {wiped}")
    result.require(
        not await deployment.is_recognized(USER_ID), "a face is still recognized after the wipe"
    )
    await _restart_redis(deployment, move=(backup_directory, deployment.directory))
    after = await _fetch_stored_data(deployment)
    for kind, expected in before.items():
        result.require(
            after[kind] == expected, f"{kind} was restored as {after[kind]}, expected {expected}"
        )
    for user in deployment.enrolled:
        result.require(await deployment.is_recognized(user), f"{user} is not recognized")
    async with open_conversation_client(deployment.url, user=USER_ID, model="quiz") as client:
        is_resumed = await client.wait_until(lambda: "Sure?" in client.last_reply_text)
        result.require(is_resumed, f"the lesson resumed with {client.last_reply_text!r}")
    result.measurements |= {"people": len(after["people"]), "faces": len(deployment.enrolled)}


async def _create_test_data(deployment: Deployment) -> None:
    await deployment.send_request("PUT", "/scenarios/quiz", 10, content=json.dumps(QUIZ_SCENARIO))
    await deployment.send_request("PUT", f"/users/{USER_ID}", json={"name": "Ana"})
    await deployment.enroll_user(USER_ID)
    async with open_conversation_client(deployment.url, user=USER_ID, model="quiz") as client:
        await client.wait_until(lambda: client.last_reply_text)
        await client.run_text_turn("Yes")

    async def has_no_sessions() -> bool:
        return not await deployment.send_request("GET", "/sessions")

    await wait_until(has_no_sessions)


async def _fetch_stored_data(deployment: Deployment) -> dict[str, Any]:
    user_ids = await deployment.send_request("GET", "/users")
    user = await deployment.send_request("GET", f"/users/{USER_ID}") if USER_ID in user_ids else {}
    scenarios = (await deployment.send_request("GET", "/scenarios"))["scenarios"]
    is_listed = any(scenario["name"] == "quiz" for scenario in scenarios)
    return {
        "people": user_ids,
        "profile": user.get("profile"),
        "progress": user.get("unfinished"),
        "results": await deployment.send_request("GET", "/results"),
        "scenario": is_listed and await deployment.send_request("GET", "/scenarios/quiz/source"),
    }


async def _rewrite_aof(url: str) -> None:
    async def is_done() -> bool:
        state = await client.info("persistence")
        return not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"])

    async with Redis.from_url(url) as client:
        await client.bgrewriteaof()
        await wait_until(is_done)


async def _restart_redis(deployment: Deployment, *, move: tuple[Path, Path]) -> None:
    def restart_server(source: Path, target: Path) -> None:
        deployment.cluster.redis.stop()
        target.mkdir(exist_ok=True)
        shutil.rmtree(target / REDIS_FILES[0], ignore_errors=True)
        for name in REDIS_FILES:
            if (source / name).exists():
                (source / name).replace(target / name)
        deployment.cluster.redis.start()

    await asyncio.to_thread(restart_server, *move)
