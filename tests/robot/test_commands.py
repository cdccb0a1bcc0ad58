"""Tests the `cuecard robot` commands, and a robot behind rosbridge."""

import asyncio
import json

from tests.support import commands
from tests.support.client import wait_until_equal
from tests.support.robots import (
    FETCH_PLAN,
    RobotRestClient,
    build_steps,
    has_left_dock,
    stub_planner,
    write_home_world,
)
from tests.support.rosbridge import PICK, PICK_TYPE, serve_rosbridge


def run_cli(cuecard, *arguments, **options):
    return asyncio.to_thread(commands.run_cli, *arguments, url=cuecard.url, **options)


async def test_do_stop_and_reset(start_cuecard, tmp_path, monkeypatch):
    cuecard = await start_cuecard(worlds_dir=write_home_world(tmp_path))
    stub_planner(monkeypatch)
    robot = RobotRestClient(cuecard.http)
    dry_run = await run_cli(cuecard, "robot", "do", "Get the sponge", "--dry-run")
    assert "2. pick(sponge)" in dry_run.stdout
    assert await robot.get_task_state() is None

    (file := tmp_path / "plan.json").write_text(json.dumps(FETCH_PLAN[1:]), "utf-8-sig")
    rejected_run = await run_cli(cuecard, "robot", "do", "--plan", file)
    assert rejected_run.returncode == 1
    assert "sponge at dock" in rejected_run.stderr

    assert commands.parse_json_lines(await run_cli(cuecard, "robot", "stop", "--json"))[0][
        "stopped"
    ]
    assert "resets me" in (await run_cli(cuecard, "robot", "do", "Get the sponge")).stderr
    await run_cli(cuecard, "robot", "reset")
    events = commands.parse_json_lines(
        await run_cli(cuecard, "robot", "do", "Get the sponge", "--json")
    )
    assert events[-1]["state"] == "done"


async def test_a_piped_chat_waits_for_its_task_to_finish(start_cuecard, tmp_path, monkeypatch):
    cuecard = await start_cuecard(worlds_dir=write_home_world(tmp_path, speed=30))
    stub_planner(monkeypatch)
    chat = await run_cli(cuecard, "chat", "--scenario", "robot-helper", stdin="Get the sponge\n")
    assert chat.stdout.endswith("That is done.\n"), chat


async def test_on_hardware_only_bound_skills_run_and_a_stop_halts_the_base(
    start_cuecard, enter_context, tmp_path
):
    bridge = await enter_context(serve_rosbridge(position=4.3 + 0.5j, brake_seconds=0.01))
    skill_yaml = (
        f"pick: {{ros: {{action: {PICK}, type: {PICK_TYPE}, goal: {{what: '{{object}}'}}}}}}"
    )
    cuecard = await start_cuecard(
        worlds_dir=write_home_world(
            tmp_path, extra_yaml=f"nav2: {bridge.url}\nskills:\n  {skill_yaml}"
        )
    )
    robot = RobotRestClient(cuecard.http)

    async def is_located():
        return (await robot.get())["place"] is not None

    await wait_until_equal(is_located, True)
    assert "'put_down' is not bound" in (await robot.plan_task("a", FETCH_PLAN))["say"]
    assert bridge.goals == []
    await robot.start_task("b", FETCH_PLAN[:2])
    await robot.send_heartbeats("b", has_left_dock)
    assert (await robot.post("stop"))["stopped"]
    assert not bridge.is_moving
    await robot.post("reset")
    await robot.start_task("c", build_steps("go_to table", "pick apple"))
    assert (await robot.send_heartbeats("c"))["state"] == "done"
    assert bridge.goals[-1].action == PICK
    assert bridge.goals[-1].args == {"what": "apple"}
