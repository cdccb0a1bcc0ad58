"""Tests tasks, stops and takeovers, through the REST API and the bus."""

import asyncio
import sys
import time
from contextlib import suppress
from types import ModuleType
from unittest.mock import AsyncMock

import pytest

from cuecard.bus.rpc import serve_requests
from cuecard.cluster.lease import Lease, LeaseRecord
from cuecard.errors import InvalidArgumentError, UnavailableError
from cuecard.messages.robot import PlanTask, Proposal, build_robot_key
from cuecard.runtime.context import Runtime
from cuecard_robot import service
from cuecard_robot.control import controller, task_handlers
from cuecard_robot.control.records import TaskRecord
from cuecard_robot.drivers.protocol import BlockedError, GoalRejectedError
from cuecard_robot.errors import NoPathError
from cuecard_robot.navigation.navigator import Navigator
from cuecard_robot.planning.dispatcher import propose_plan
from cuecard_robot.world.model import load_worlds
from cuecard_web.api import robots
from tests.support.client import wait_until_equal
from tests.support.robots import (
    CLEAN_PLAN,
    FETCH_PLAN,
    RobotRestClient,
    build_steps,
    has_left_dock,
    write_home_world,
)


@pytest.fixture
def start_robot(start_cuecard, tmp_path):
    async def start_robot(*, settings=None, **world):
        cuecard = await start_cuecard(
            worlds_dir=write_home_world(tmp_path, **world), **settings or {}
        )
        client = RobotRestClient(cuecard.http)
        client.runtime, client.http = cuecard.runtime, cuecard.http
        return client

    return start_robot


async def test_a_plan_moves_nothing_until_started_and_runs_once(start_robot):
    robot = await start_robot(simulator="obstacles: [[3.2, 3.0], [5.5, 1.7]]")
    first_proposal = await robot.plan_task("a", FETCH_PLAN)
    assert first_proposal == await robot.plan_task("a", CLEAN_PLAN)
    assert await robot.is_stationary()
    assert await robot.get_task_state() is None
    await asyncio.gather(robot.post("tasks/a/start"), robot.post("tasks/a/start"))
    assert (await robot.send_heartbeats("a"))["state"] == "done"
    status = await robot.get()
    assert {"sponge at sofa", "robot at sofa", "hand empty"} <= set(status["facts"])
    assert abs(complex(*status["place"]) - (6.5 + 1.5j)) < 0.1
    await robot.start_task("b", build_steps("go_to dock"))
    await robot.send_heartbeats("b")
    assert (await robot.post("tasks/a/start"))["state"] == "done"
    assert await robot.is_stationary()


async def test_cleaning_covers_the_region_and_avoids_excluded_regions(start_robot):
    robot = await start_robot(speed=1000)
    await robot.start_task("a", CLEAN_PLAN)
    final_status = await robot.send_heartbeats("a")
    assert final_status["state"] == "done"
    assert final_status["coverage"] > 0.95
    snapshot = await robot.get("/floor")
    for x, y in snapshot["track"]:
        assert (
            abs(complex(max(1.8 - x, 0, x - 2.8), max(2.8 - y, 0, y - 3.7))) >= snapshot["radius"]
        )
    assert len(snapshot["swept"][0]) > 500


async def test_one_task_at_a_time_and_none_after_it_expires(start_robot, step_clock):
    robot = await start_robot(speed=1)
    assert (
        "expired"
        in (await robot.plan_task("old", FETCH_PLAN, expires_at=time.time() - 1))["detail"]
    )
    await robot.plan_task("late", FETCH_PLAN, expires_at=time.time() + 30)
    await robot.plan_task("second", FETCH_PLAN)
    step_clock(31)
    assert "too long ago" in (await robot.post("tasks/late/start"))["detail"]
    await robot.start_task("first", build_steps("go_to desk"))
    response = await robot.http.post("/v1/robots/home/tasks/second/start")
    assert response.status_code == 409
    assert "middle of a task" in response.json()["detail"]


async def test_a_plan_that_has_become_invalid_is_refused_in_ordinary_speech(start_robot):
    robot = await start_robot(speed=1000)
    await robot.plan_task("stale", FETCH_PLAN)
    await robot.start_task("a", FETCH_PLAN[:2])
    await robot.send_heartbeats("a")
    assert (await robot.post("tasks/stale/start"))["detail"].startswith("Things have changed")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (NoPathError("start is occupied"), "I could not go to the desk: there is no way to it."),
        (BlockedError([]), "I could not go to the desk: something keeps getting in the way."),
        (GoalRejectedError("Nav2 is inactive"), "I could not go to the desk."),
    ],
)
async def test_a_navigation_error_is_not_spoken(start_robot, monkeypatch, error, expected):
    monkeypatch.setattr(Navigator, "navigate_to", AsyncMock(side_effect=error))
    robot = await start_robot()
    await robot.start_task("a", build_steps("go_to desk"))
    assert (await robot.send_heartbeats("a"))["news"] == expected


async def test_a_request_fails_when_the_lease_is_lost_and_its_retry_succeeds(
    start_robot, monkeypatch
):
    robot = await start_robot()

    async def lose_lease(*_):
        monkeypatch.setattr(task_handlers, "propose_plan", propose_plan)
        await robot.runtime.store.delete(LeaseRecord.build_key(build_robot_key("home")))
        await asyncio.Event().wait()

    async def get_proposal_kind():
        return (await robot.plan_task("a", FETCH_PLAN)).get("kind")

    monkeypatch.setattr(task_handlers, "propose_plan", lose_lease)
    assert "is not available" in (await robot.plan_task("a", FETCH_PLAN))["detail"]
    await wait_until_equal(get_proposal_kind, "plan")


async def test_a_plan_request_that_a_replica_drops_is_sent_again(start_cuecard, monkeypatch):
    monkeypatch.setattr(robots, "PLAN_HEDGE_DELAY_SECONDS", 0.01)
    cuecard, dropped_tasks = await start_cuecard(), []

    async def drop_first_request(request):
        if not dropped_tasks:
            dropped_tasks.append(request.task)
            await asyncio.Event().wait()
        return Proposal(kind="talk")

    async with serve_requests(cuecard.runtime.bus, PlanTask, drop_first_request, robot="home"):
        proposal = await RobotRestClient(cuecard.http).plan_task("a", FETCH_PLAN)
    assert proposal["kind"] == "talk"


async def test_a_heartbeat_timeout_halts_the_robot(start_robot):
    robot = await start_robot(speed=1)
    await robot.start_task("a", FETCH_PLAN)
    await wait_until_equal(robot.get_task_state, "stopped")
    assert "lost touch" in (await robot.send_heartbeats("a"))["news"]
    assert await robot.is_stationary()
    assert not (await robot.get())["stopped"]


@pytest.mark.parametrize("payload", [b"", b"\xff not JSON", None], ids=["empty", "junk", "REST"])
async def test_any_stop_is_latched_until_a_reset(start_robot, payload):
    robot = await start_robot(speed=5)
    await robot.plan_task("earlier", build_steps("go_to desk"))
    await robot.start_task("a", FETCH_PLAN)
    await robot.send_heartbeats("a", has_left_dock)
    if payload is None:
        assert (await robot.post("stop"))["task"]["state"] == "stopped"
    else:
        await robot.runtime.bus.publish("cuecard.robot.home.stop", payload)
    assert (await robot.send_heartbeats("a"))["news"] == "I have stopped."
    assert "resets me" in (await robot.plan_task("b", FETCH_PLAN))["say"]
    assert not (await robot.post("reset"))["stopped"]
    assert "changed" in (await robot.post("tasks/earlier/start"))["detail"]
    assert await robot.is_stationary()
    assert (await robot.start_task("c", FETCH_PLAN))["state"] == "running"


@pytest.mark.parametrize("latched", [True, False])
async def test_after_a_takeover_nothing_moves(
    start_cuecard, tmp_path, nats_url, redis_url, latched
):
    cuecard = await start_cuecard(nats_url=nats_url, redis_url=redis_url)
    robot, base_runtime = RobotRestClient(cuecard.http), cuecard.runtime
    settings = base_runtime.settings.model_copy(
        update={"worlds_dir": write_home_world(tmp_path, speed=5)}
    )
    runtime = Runtime(settings, base_runtime.bus, base_runtime.store)
    async with service.serve(runtime):
        await robot.plan_task("unstarted", FETCH_PLAN)
        await robot.start_task("a", FETCH_PLAN)
        await robot.send_heartbeats("a", has_left_dock)
        if latched:
            await robot.post("stop")
    assert not await Lease.is_held(base_runtime.store, "robot:home")
    async with service.serve(runtime), service.serve(runtime):
        await wait_until_equal(robot.get_task_state, "stopped")
        assert (await robot.post("tasks/a/start"))["state"] == "stopped"
        assert "detail" in await robot.post("tasks/unstarted/start")
        status = await robot.get()
        assert status["stopped"] == latched
        assert has_left_dock(status)
        assert await robot.is_stationary()


WATER_SKILL_YAML = """
skills:
  water:
    does: water the {object}
    arguments: {object: object}
    needs: ["{object} at {here}"]
    effects: ["{object} watered"]
    python: garden:water
"""


def install_water_skill(monkeypatch, function):
    module = ModuleType("garden")
    module.water = function
    monkeypatch.setitem(sys.modules, "garden", module)


@pytest.mark.parametrize(("failures", "state"), [(0, "done"), (1, "done"), (2, "failed")])
async def test_a_python_skill_runs_and_is_retried_once(start_robot, monkeypatch, failures, state):
    calls = []

    async def water(**arguments):
        calls.append(arguments)
        if len(calls) <= failures:
            raise OSError("dry")

    install_water_skill(monkeypatch, water)
    robot = await start_robot(extra_yaml=WATER_SKILL_YAML)
    await robot.start_task("a", build_steps("go_to table", "water apple"))
    assert (await robot.send_heartbeats("a"))["state"] == state
    assert calls == [{"object": "apple"}] * min(2, failures + 1)
    assert ("apple watered" in (await robot.get())["facts"]) == (state == "done")


async def test_each_step_gets_one_retry(start_robot, monkeypatch):
    calls = []

    def water(**arguments):
        calls.append(arguments["object"])
        if len(calls) % 2:
            raise OSError("dry")

    install_water_skill(monkeypatch, water)
    robot = await start_robot(extra_yaml=WATER_SKILL_YAML)
    await robot.start_task("a", build_steps("go_to desk", "water mug", "water book"))
    assert (await robot.send_heartbeats("a"))["state"] == "done"
    assert calls == ["mug", "mug", "book", "book"]


@pytest.mark.parametrize("raises", [False, True])
async def test_a_skill_cannot_suppress_its_tasks_cancellation(start_robot, monkeypatch, raises):
    calls = []

    async def water(**arguments):
        calls.append(arguments)
        with suppress(asyncio.CancelledError):
            if len(calls) == 1:
                await asyncio.Event().wait()
        if raises and len(calls) == 1:
            raise OSError("the tap will not close")

    install_water_skill(monkeypatch, water)
    robot = await start_robot(extra_yaml=WATER_SKILL_YAML)
    await robot.start_task("a", build_steps("go_to table", "water apple", "go_to dock"))
    await robot.send_heartbeats("a", lambda _: calls)
    await wait_until_equal(robot.get_task_state, "stopped")  # The heartbeat times out.
    status = await robot.get()
    assert status["task"]["step"] == 1
    assert len(calls) == 1
    assert "robot at table" in status["facts"]


async def raise_cancelled_error(**_):
    raise asyncio.CancelledError


async def exit_in_coroutine(**_):
    sys.exit("no water")


def exit_in_thread(**_):
    sys.exit("no water")


@pytest.mark.parametrize("water", [raise_cancelled_error, exit_in_thread, exit_in_coroutine])
async def test_the_service_survives_a_skill_that_exits_or_cancels_itself(
    start_robot, monkeypatch, water
):
    install_water_skill(monkeypatch, water)
    robot = await start_robot(extra_yaml=WATER_SKILL_YAML)
    await robot.start_task("a", build_steps("go_to table", "water apple"))
    assert (await robot.send_heartbeats("a"))["state"] == "failed"
    assert (await robot.start_task("b", build_steps("go_to dock")))["state"] == "running"


async def test_a_failed_reset_is_rolled_back(start_robot, monkeypatch):
    async def raise_unavailable(*_):
        raise UnavailableError("the store is down")

    robot = await start_robot()
    await robot.post("stop")
    monkeypatch.setattr(controller, "save_record", raise_unavailable)
    assert "store is down" in (await robot.post("reset?world=true"))["detail"]
    status = await robot.get()
    assert status["stopped"]
    assert "robot at dock" in status["facts"]


async def test_an_expired_task_id_can_be_reused(start_robot):
    robot = await start_robot()
    await robot.start_task("daily", build_steps("go_to sofa"))
    await robot.send_heartbeats("daily")
    await robot.runtime.store.delete(TaskRecord.build_key("home:daily"))
    assert (await robot.start_task("daily", build_steps("go_to desk")))["state"] == "running"
    await robot.send_heartbeats("daily")
    assert "robot at desk" in (await robot.get())["facts"]


async def test_a_simulated_robot_enclosed_by_a_world_edit_is_reset(start_cuecard, tmp_path):
    cuecard = await start_cuecard()
    robot, base_runtime, worlds = (
        RobotRestClient(cuecard.http),
        cuecard.runtime,
        write_home_world(tmp_path),
    )
    runtime = Runtime(
        base_runtime.settings.model_copy(update={"worlds_dir": worlds}),
        base_runtime.bus,
        base_runtime.store,
    )
    async with service.serve(runtime):
        await robot.start_task("a", build_steps("go_to desk"))
        await robot.send_heartbeats("a")
    file = (
        write_home_world(tmp_path, extra_yaml="  office: [[5.9, 3.2], [8, 5.5]]")
        / "home.world.yaml"
    )
    file.write_text(file.read_text().replace("{at: [7.0, 4.3]}", "{at: [7.0, 2.4]}"))
    async with service.serve(runtime):
        assert not has_left_dock(await robot.get())
        assert (await robot.plan_task("b", FETCH_PLAN))["kind"] == "plan"


async def test_an_unknown_robot_is_404_and_an_offline_one_is_503(
    start_cuecard, tmp_path, monkeypatch
):
    monkeypatch.setattr(robots, "STOP_TIMEOUT_SECONDS", 1)
    cuecard = await start_cuecard()
    http, base_runtime = cuecard.http, cuecard.runtime
    settings = base_runtime.settings.model_copy(update={"worlds_dir": write_home_world(tmp_path)})
    async with service.serve(Runtime(settings, base_runtime.bus, base_runtime.store)):
        pass
    for name, status in {"hoem": 404, "home": 503}.items():
        assert (await http.get(f"/v1/robots/{name}")).status_code == status
        assert (await http.post(f"/v1/robots/{name}/stop")).status_code == status


def test_two_world_files_for_one_robot_are_rejected(tmp_path):
    worlds = write_home_world(tmp_path)
    (worlds / "home.old.world.yaml").write_text((worlds / "home.world.yaml").read_text())
    with pytest.raises(InvalidArgumentError, match="both name the robot 'home'"):
        load_worlds(worlds)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("home.map.yaml", "gone.yaml", "gone.yaml: No such file"),
        ("{at: [7.0, 4.3]}", "{at: [4.4, 5.0]}", "does not fit at 'desk'"),
        ("{at: [7.0, 4.3]}", "{at: [70, 4]}", "does not fit at 'desk'"),
        ("person: sofa", "person: hall", r"line \d+: person: there is no place 'hall'"),
        ("water the {object}", "water the {plant}", "{plant} is not one of its arguments"),
        ("water the {object}", "water the {object.real}", "is not one of its arguments"),
        ("garden:water", "no_such_module:water", "cannot load no_such_module:water"),
        ("garden:water", "script:water", "cannot load script:water"),
        ("[[3.7, 4.3], [5.2, 5.4]]", "[[370, 430], [520, 540]]", "'stairs' is off the map"),
        ("[[1.8, 2.8], [2.8, 3.7]]", "[[-1.8, 2.8], [-2.8, 3.7]]", "'rug' is off the map"),
        (
            "python: garden:water",
            "ros: {action: /water, type: a/action/B, goal: {what: ['{plant}']}}",
            "{plant} is not one of its arguments",
        ),
    ],
)
def test_an_invalid_world_is_rejected_with_its_cause(tmp_path, monkeypatch, old, new, cause):
    install_water_skill(monkeypatch, print)
    (tmp_path / "script.py").write_text("raise SystemExit('usage: script PLANT')")
    monkeypatch.syspath_prepend(tmp_path)
    file = write_home_world(tmp_path, extra_yaml=WATER_SKILL_YAML) / "home.world.yaml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InvalidArgumentError, match=cause):
        load_worlds(file.parent)
