"""Tests loading ROS and Moving AI maps."""

import numpy as np
import pytest
from PIL import Image

from cuecard.errors import InvalidArgumentError
from cuecard_robot.navigation.occupancy_grid import load_map
from tests.support.commands import parse_json_lines, run_cli

MOVING_AI_MAP = "type octile\nheight 2\nwidth 4\nmap\n.G@.\nS.TW\n"
ROS_MAP_YAML = """image: map.png
resolution: 0.5
origin: [-1.0, 2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
GRAY_LEVELS = [0, 10, 128, 205, 254]


def write_ros_map(directory, text=ROS_MAP_YAML, pixels=None):
    pixels = np.array([[0] * 5, GRAY_LEVELS], np.uint8) if pixels is None else pixels
    Image.fromarray(pixels).save(directory / "map.png")
    (directory / "map.yaml").write_text(text)
    return directory / "map.yaml"


@pytest.mark.parametrize(
    ("text", "free"),
    [
        (ROS_MAP_YAML, [254]),
        (ROS_MAP_YAML.replace("0.196", "0.25"), [205, 254]),
        (ROS_MAP_YAML.replace("negate: 0", "negate: true"), [0, 10]),
        (f"{ROS_MAP_YAML}mode: Scale\nextra: ignored", [254]),
        (f"{ROS_MAP_YAML}mode: raw", [0, 10]),
    ],
)
def test_gray_levels_are_thresholded_as_in_nav2(tmp_path, text, free):
    grid = load_map(write_ros_map(tmp_path, text))
    assert np.array(GRAY_LEVELS)[grid.free[0]].tolist() == free
    assert grid.to_point(4, 0) == (1.25, 2.25)
    assert bool(grid.warnings) == (205 in free)


def test_translucent_pixels_are_unknown_and_16_bit_pixels_are_scaled(tmp_path):
    translucent_pixels = np.array([[[255, 255, 255, 255], [255, 255, 255, 254]]], np.uint8)
    for pixels in (translucent_pixels, np.array([[65_000, 255]], np.uint16)):
        assert load_map(write_ros_map(tmp_path, pixels=pixels)).free.tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROS_MAP_YAML.replace("map.png", "gone.png"), "gone.png: No such file"),
        (ROS_MAP_YAML.replace("map.png", "map.yaml"), "cannot identify image"),
        (ROS_MAP_YAML.replace("0.5", "0"), "line 2: resolution"),
        (ROS_MAP_YAML.replace("0.196", "0.9"), "below occupied_thresh"),
        (ROS_MAP_YAML.replace("2.0, 0.0", "nan, 0.0"), "line 3: origin"),
        (ROS_MAP_YAML.replace("negate: 0\n", ""), "negate"),
    ],
)
def test_an_invalid_ros_map_is_rejected_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        load_map(write_ros_map(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither"),
        (MOVING_AI_MAP.replace("height 2", "height 3"), "has 2 rows"),
        (MOVING_AI_MAP.replace(".G@.", ".G@"), "line 5 has 3 cells"),
        (MOVING_AI_MAP.replace("T", "ž"), "line 6 has 'ž'"),
    ],
)
def test_an_invalid_moving_ai_map_is_rejected_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.map").write_text(text)
    with pytest.raises(InvalidArgumentError, match=cause):
        load_map(tmp_path / "a.map")


def test_the_command_prints_a_plan_draws_it_and_explains_a_bad_start(tmp_path):
    (file := tmp_path / "a.map").write_text(MOVING_AI_MAP, "utf-8-sig", newline="\r\n")

    def run_cover(start, *options):
        return run_cli("robot", "cover", file, "--start", start, "--plan-only", *options)

    (plan,) = parse_json_lines(run_cover("0, 0", "--picture", tmp_path / "path.png"))
    assert plan["waypoints"][0] == [0, 0]
    assert plan["length"] == 3
    assert plan["turns"] == 2
    assert plan["pockets"] == [{"at": [3, 0], "area": 1}]
    assert Image.open(tmp_path / "path.png").width > 1000
    for start, cause in (("2,0", "in an obstacle"), ("-1,0", "off the map"), ("1", "two numbers")):
        result = run_cover(start)
        assert result.returncode > 0
        assert cause in result.stderr
        assert result.stdout == ""
