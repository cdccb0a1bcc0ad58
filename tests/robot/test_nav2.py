"""Tests that the fake rosbridge has the real one's quirks, and that the driver handles them."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from itertools import pairwise

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedOK

from cuecard.errors import CuecardError, UnavailableError
from cuecard_robot.drivers.nav2.action_client import ActionTimeouts
from cuecard_robot.drivers.nav2.driver import MAX_SEGMENT_METERS, Nav2Driver
from cuecard_robot.drivers.nav2.messages import build_navigation_goal
from cuecard_robot.drivers.protocol import BlockedError, GoalRejectedError, Pose
from tests.support.rosbridge import NAVIGATE, NAVIGATE_TYPE, PICK, PICK_TYPE, send, serve_rosbridge

FAST_TIMEOUTS = ActionTimeouts(
    cancel_retry_seconds=0.01, grace_period_seconds=0.05, reconnect_seconds=0.02
)


async def poll_until(condition):
    """Wait for a state of the driver or of the fake, neither of which has an event for it."""
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


async def send_goal(socket, action_type=NAVIGATE_TYPE):
    args = build_navigation_goal(Pose(1 + 0j, 1))
    await send(
        socket, "send_action_goal", id="g", action=NAVIGATE, action_type=action_type, args=args
    )


async def cancel_all_goals(socket):
    service, action_type = f"{NAVIGATE}/_action/cancel_goal", "action_msgs/srv/CancelGoal"
    await send(socket, "call_service", id="c", service=service, type=action_type, args={})
    return (await receive_message(socket))["values"]["goals_canceling"]


async def receive_message(socket):
    return json.loads(await socket.recv())


@asynccontextmanager
async def open_raw_sockets(**robot_options):
    async with (
        serve_rosbridge(**robot_options) as robot,
        connect(robot.url) as goal_socket,
        connect(robot.url) as other_socket,
    ):
        yield robot, goal_socket, other_socket


@asynccontextmanager
async def open_driver(timeouts=FAST_TIMEOUTS, action_names=(PICK,), **robot_options):
    async with (
        serve_rosbridge(**robot_options) as robot,
        Nav2Driver.open(robot.url, action_names, timeouts) as driver,
    ):
        await poll_until(lambda: driver.pose)
        yield robot, driver


async def retry_until_connected(operation):
    while True:
        with suppress(UnavailableError):
            return await operation()
        await asyncio.sleep(0.01)


async def cancel_when(operation, condition):
    task = asyncio.create_task(operation)
    await poll_until(condition)
    task.cancel()
    await asyncio.wait([task])


@pytest.mark.parametrize("status", [5, 6])
async def test_the_fake_reports_result_true_for_a_failed_goal(status):
    async with open_raw_sockets(outcome=status) as (_, goal_socket, _):
        await send_goal(goal_socket)
        assert (await receive_message(goal_socket)).items() >= {
            "result": True,
            "status": status,
        }.items()


async def test_the_fake_ignores_a_cancel_on_the_goal_socket():
    async with open_raw_sockets(meters_per_tick=0) as (robot, goal_socket, _):
        await send_goal(goal_socket)
        await poll_until(lambda: robot.is_moving)
        await send(goal_socket, "cancel_action_goal", id="g", action=NAVIGATE)
        robot.meters_per_tick = 0.1
        assert (await receive_message(goal_socket))["status"] == 4


async def test_the_fake_drops_an_early_cancel_and_accepts_a_later_one_from_any_client():
    async with open_raw_sockets(meters_per_tick=0, accepts_after_cancel_count=1) as (
        robot,
        goal_socket,
        other_socket,
    ):
        await send_goal(goal_socket)
        assert not await cancel_all_goals(other_socket)
        await poll_until(lambda: robot.is_moving)
        assert await cancel_all_goals(other_socket)
        assert (await receive_message(goal_socket))["status"] == 5
        assert not robot.is_moving


async def test_the_fake_continues_a_goal_after_its_client_disconnects():
    async with open_raw_sockets() as (robot, goal_socket, _):
        await send_goal(goal_socket)
        await goal_socket.close()
        await poll_until(lambda: robot.goals and not robot.is_moving)
        assert robot.position == 1


async def test_the_fake_sends_no_response_to_a_rejected_goal():
    async with open_raw_sockets(rejects=True) as (robot, goal_socket, _):
        await send_goal(goal_socket)
        await poll_until(lambda: robot.goals)
        await goal_socket.close()
        with pytest.raises(ConnectionClosedOK):  # A response would be received first.
            await goal_socket.recv()


async def test_the_fake_returns_text_for_an_unknown_type_and_nulls_in_scans():
    async with open_raw_sockets(obstacles=[2]) as (_, goal_socket, _):
        await send_goal(goal_socket, "no/action/Such")
        reply = await receive_message(goal_socket)
        assert not reply["result"]
        assert reply["status"] == 0
        assert isinstance(reply["values"], str)
        await send(goal_socket, "subscribe", topic="/scan")
        assert (await receive_message(goal_socket))["msg"]["ranges"][:2] == [2, None]


async def test_a_line_is_driven_in_short_segments():
    async with open_driver(position=1 + 1j) as (robot, driver):
        await driver.drive_to(1 + 2.8j)
        await driver.drive_to(1 + 2.8j)
        poses = [goal.args["pose"]["pose"] for goal in robot.goals]
        waypoint_ys = [1, *(pose["position"]["y"] for pose in poses)]
        assert all(
            0 < current - previous <= MAX_SEGMENT_METERS
            for previous, current in pairwise(waypoint_ys)
        )
        assert poses[0]["orientation"]["z"] == pytest.approx(0.5**0.5)
        assert driver.pose.position == pytest.approx(1 + 2.8j)
        assert driver.pose.heading == pytest.approx(1j)
        assert driver.trajectory[0] == pytest.approx(1 + 1j)
        assert driver.trajectory[-1] == pytest.approx(1 + 2.8j)
        assert len(driver.trajectory) > 20


async def test_a_deviation_cancels_the_goal_and_assumes_an_obstacle_ahead():
    async with open_driver(veer=1j, meters_per_tick=0.02) as (robot, driver):
        with pytest.raises(BlockedError) as blocked:
            await driver.drive_to(3)
        [hit] = blocked.value.obstacle_points
        assert not robot.is_moving
        assert len(robot.goals) == 1
        assert robot.goals[0].cancelled
        assert hit.imag == 0
        assert hit.real > robot.position.real


async def test_an_aborted_goal_reports_the_lidar_hits_on_its_path():
    async with open_driver(obstacles=[1j, -1j, 2 + 1j]) as (_, driver):
        with pytest.raises(BlockedError) as blocked:
            await driver.drive_to(2j)
        assert blocked.value.obstacle_points == pytest.approx([1j])


@pytest.mark.parametrize(
    ("robot_options", "timeout_overrides", "error", "message"),
    [
        ({"outcome": 5}, {}, CuecardError, "was cancelled"),
        ({"outcome": 4}, {}, BlockedError, "obstacle"),
        (
            {"meters_per_tick": 0},
            {"segment_seconds": 0.1},
            BlockedError,
            "obstacle",
        ),
        ({"actions": {NAVIGATE: "other"}}, {}, CuecardError, "Unable to import"),
    ],
    ids=["cancelled by another", "success without arrival", "no progress", "unknown type"],
)
async def test_only_arriving_is_success(robot_options, timeout_overrides, error, message):
    async with open_driver(replace(FAST_TIMEOUTS, **timeout_overrides), **robot_options) as (
        robot,
        driver,
    ):
        with pytest.raises(error, match=message):
            await driver.drive_to(1)
        assert not robot.is_moving


async def test_a_rejected_goal_times_out_and_the_next_one_is_driven():
    async with open_driver(replace(FAST_TIMEOUTS, acceptance_seconds=0.4), rejects=True) as (
        robot,
        driver,
    ):
        with pytest.raises(GoalRejectedError, match="did not accept"):
            await driver.drive_to(1)
        await driver.halt()
        robot.rejects = False
        await retry_until_connected(lambda: driver.drive_to(0.2))
        assert robot.position == 0.2


async def test_a_feedback_timeout_ends_the_drive():
    async with open_driver(replace(FAST_TIMEOUTS, feedback_seconds=0.3), meters_per_tick=0.001) as (
        robot,
        driver,
    ):
        drive_task = asyncio.create_task(driver.drive_to(1))
        await poll_until(lambda: len(driver.trajectory) > 1)
        robot.sends_feedback = False
        with pytest.raises(UnavailableError, match="no feedback"):
            await drive_task
        assert not robot.is_moving


async def test_halts_repeat_until_a_goal_that_was_only_just_sent_has_ended():
    async with open_driver(meters_per_tick=0) as (robot, driver):
        await driver.halt()
        robot.accepts_after_cancel_count = robot.cancel_count + 6
        await cancel_when(driver.drive_to(1), lambda: robot.goals)
        await asyncio.gather(driver.halt(), driver.halt())
        assert robot.goals[0].cancelled
        assert not robot.is_moving


async def test_a_halt_that_is_not_confirmed_is_an_error():
    async with open_driver(
        replace(FAST_TIMEOUTS, halt_seconds=0.3), meters_per_tick=0, brake_seconds=60
    ) as (robot, driver):
        await cancel_when(driver.drive_to(1), lambda: robot.is_moving)
        with pytest.raises(UnavailableError, match="not confirmed"):
            await driver.halt()
        robot.running.clear()  # Nav2 is restarted, and that goal's end never comes.
        robot.meters_per_tick = 0.05
        await retry_until_connected(lambda: driver.drive_to(0.2))


async def test_a_bound_action_succeeds_fails_clearly_or_is_halted():
    async with open_driver(action_names=["/absent", PICK]) as (robot, driver):
        await driver.run_action(PICK, PICK_TYPE, {"object": "mug"})
        assert robot.goals[0].args == {"object": "mug"}
        with pytest.raises(CuecardError, match="could not run /gripper/pick: Unable to import"):
            await driver.run_action(PICK, "no/action/Such", {})
        with pytest.raises(UnavailableError, match="/absent does not respond"):
            await driver.run_action("/absent", PICK_TYPE, {})
        robot.outcome = 6
        with pytest.raises(CuecardError, match="was aborted: it slipped"):
            await driver.run_action(PICK, PICK_TYPE, {})
        robot.outcome, robot.meters_per_tick = None, 0
        await cancel_when(driver.run_action(PICK, PICK_TYPE, {}), lambda: robot.running)
        await driver.halt()
        assert not robot.running


@pytest.mark.parametrize(
    "dropped_sockets", [slice(2), slice(1), slice(1, 2)], ids=["both", "cancel", "goal"]
)
async def test_a_goal_that_outlives_a_connection_is_cancelled_before_the_next(dropped_sockets):
    async with open_driver(meters_per_tick=0, brake_seconds=0) as (robot, driver):
        drive_task = asyncio.create_task(driver.drive_to(1))
        await poll_until(lambda: robot.is_moving)
        robot.disconnect(robot.sockets[dropped_sockets])
        with pytest.raises(UnavailableError):
            await drive_task
        await poll_until(lambda: not robot.is_moving)
        robot.meters_per_tick = 0.05
        await retry_until_connected(lambda: driver.drive_to(0.2j))
        assert robot.position == 0.2j


async def test_goals_are_canceled_when_the_driver_opens_and_when_it_closes():
    async with open_raw_sockets(meters_per_tick=0) as (robot, goal_socket, _):
        await send_goal(goal_socket)
        await poll_until(lambda: robot.is_moving)
        async with Nav2Driver.open(robot.url, [], FAST_TIMEOUTS) as driver:
            assert (await receive_message(goal_socket))["status"] == 5
            await poll_until(lambda: driver.pose)
            await cancel_when(driver.drive_to(1), lambda: robot.is_moving)
        assert not robot.is_moving


async def test_nothing_is_sent_to_a_robot_that_cannot_be_cancelled():
    async with (
        serve_rosbridge(actions={}) as robot,
        Nav2Driver.open(robot.url, [], FAST_TIMEOUTS) as driver,
    ):
        await poll_until(lambda: robot.cancel_count > 2)
        with pytest.raises(UnavailableError):
            await driver.drive_to(1)
        assert not robot.goals


async def test_without_a_connection_all_is_unavailable_and_no_password_is_shown():
    async with serve_rosbridge() as robot:
        url = robot.url.replace("//", "//me:hunter2@") + "?token=hunter2"
        async with Nav2Driver.open(url, [PICK], FAST_TIMEOUTS) as driver:
            for operation in (
                driver.drive_to(1),
                driver.run_action(PICK, PICK_TYPE, {}),
                driver.halt(),
            ):
                with pytest.raises(UnavailableError, match="not connected") as error:
                    await operation
                assert "hunter2" not in str(error.value)
