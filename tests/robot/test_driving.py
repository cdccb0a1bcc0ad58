"""Tests simulated driving and the LLM coverage baseline. The simulator uses a virtual clock."""

import numpy as np
import pytest

from cuecard_robot.coverage.llm_baseline import evaluate_waypoints, generate_waypoints
from cuecard_robot.coverage.planner import RobotGeometry
from cuecard_robot.drivers.protocol import BlockedError, Pose
from cuecard_robot.drivers.simulation.coverage_run import simulate_coverage
from cuecard_robot.drivers.simulation.driver import SimulatedDriver, SimulatorOptions
from cuecard_robot.drivers.simulation.physics import Obstacle
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid
from loadtests.benchmarks.obstacle_avoidance import simulate_random_room
from tests.support.commands import parse_json_lines, run_cli

ROOM = np.ones((40, 50), bool)
FOR_EACH_FOLLOWER = pytest.mark.parametrize("follower", ["turn-and-drive", "pursuit"])


@pytest.mark.parametrize("obstacles", [[], [Obstacle(1.2 + 1j, 0.05)]], ids=["a wall", "a leg"])
async def test_the_collision_monitor_prevents_a_collision(obstacles):
    driver_arguments = (
        OccupancyGrid(ROOM, 0.05),
        0.18,
        Pose(0.5 + 1j, 1),
        SimulatorOptions("pursuit", obstacles),
    )
    unmonitored, driver = (
        SimulatedDriver(*driver_arguments).simulator,
        SimulatedDriver(*driver_arguments),
    )
    monitored = driver.simulator
    for _ in range(30 if obstacles else 70):
        unmonitored.step(0.3, 0)
    assert unmonitored.collided
    with pytest.raises(BlockedError):
        await driver.drive_to(9 + 1j)
    assert not monitored.collided
    assert monitored.speed < 0.02
    assert monitored.estimated_pose != monitored.true_pose


@FOR_EACH_FOLLOWER
def test_an_empty_room_is_fully_covered(follower):
    result = simulate_coverage(
        OccupancyGrid(ROOM, 0.05, (3, -2, 0.5)),
        (3.4, -0.6),
        RobotGeometry(),
        SimulatorOptions(follower),
    )
    assert result.coverage == 1
    assert result.replans == 0
    assert not result.collided
    assert not result.gave_up


@FOR_EACH_FOLLOWER
def test_an_obstacle_is_avoided_and_its_area_is_not_counted_as_covered(follower):
    obstacles = [Obstacle(1.5 + 1j, 0.25)]
    result = simulate_coverage(
        OccupancyGrid(ROOM, 0.05),
        (0.4, 0.4),
        RobotGeometry(),
        SimulatorOptions(follower, obstacles),
    )
    assert result.replans > 0
    assert not result.collided
    assert not result.gave_up
    assert 0.75 < result.coverage < 1


@pytest.mark.parametrize("position", ["3,3", "1,0", "5,5"])
def test_an_obstacle_on_a_grid_blocks_little_more_than_one_cell(tmp_path, position):
    (file := tmp_path / "a.map").write_text("type octile\nheight 6\nwidth 6\nmap" + "\n......" * 6)
    (plan,) = parse_json_lines(
        run_cli("robot", "cover", file, "--start", "0,0", "--obstacle", position)
    )
    result = plan["driven"]
    assert result["replans"] > 0
    assert not result["collided"]
    assert not result["gave_up"]
    assert result["coverage"] > 0.9


def test_unmapped_obstacles_cause_no_collision():
    assert not any(simulate_random_room(seed).collided for seed in range(12))


@pytest.mark.parametrize(
    ("response", "reason", "move_count"),
    [
        ("Sure:\n(0, 0) | (2, 0) |\n2,1|0,1|0,2|2,2", None, 8),
        ("2,0|3,0", "3,0 is outside", 2),
        ("1,1", "0,0 to 1,1 is a diagonal", 0),
        ("I cannot.", "misses 8 cells", 0),
        ("2,0|0,0|2,0|0,0|2,0|2,1|0,1|0,2|2,2", "takes 16 moves", 16),
    ],
)
def test_the_evaluator_gives_a_rejection_reason(response, reason, move_count):
    score = evaluate_waypoints(response, 3, (0, 0))
    assert (reason in score.rejection_reason) if reason else score.rejection_reason is None
    assert score.move_count == move_count


async def test_a_rejection_is_fed_back_a_bounded_number_of_times():
    responses, prompts = ["1,0", "9,9", "1,0|1,1|0,1"], []

    async def chat(messages):
        prompts.append(messages[-1].content)
        return responses[(len(prompts) - 1) % 3]

    assert (await generate_waypoints(chat, 2, (0, 0), max_attempts=5)).cpl == 1
    assert "misses 2" in prompts[1]
    assert "outside" in prompts[2]
    assert len(prompts) == 3
    failed = await generate_waypoints(chat, 2, (0, 0), max_attempts=2)
    assert failed.coverage == 0.5
    assert failed.rejection_reason


def test_the_commands_drive_a_plan_and_bench_a_real_model(tmp_path, small_models):
    (file := tmp_path / "a.map").write_text("type octile\nheight 2\nwidth 3\nmap\n..@\n...")
    (plan,) = parse_json_lines(run_cli("robot", "cover", file, "--start", "0,0"))
    assert plan["driven"]["coverage"] == 1
    assert not plan["driven"]["collided"]
    options = ("--side", 5, "--episodes", 1, "--tries", 1, "--json")
    algorithm_row, llm_row = parse_json_lines(run_cli("robot", "bench", *options, **small_models))
    assert algorithm_row["success"] == 100
    assert algorithm_row["CPL"] == 1
    assert algorithm_row["Td"] > 80
    assert llm_row["planner"] == small_models["llm_model"]
    assert 0 < llm_row["CR"] <= 100


def test_the_default_margin_does_not_block_a_door_that_the_robot_fits():
    free = np.ones((100, 150), bool)
    free[:, 75] = False
    free[40:61, 75] = True  # 0.42 m, for a body of 0.36.
    result = simulate_coverage(
        OccupancyGrid(free, 0.02), (0.4, 0.4), RobotGeometry(), SimulatorOptions()
    )
    assert result.coverage > 0.9
    assert not result.collided
