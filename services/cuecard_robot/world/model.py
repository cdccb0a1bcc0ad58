"""Loads world files, each of which describes one robot and its environment."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from cuecard.errors import InvalidArgumentError
from cuecard.ids import validate_id
from cuecard.schema.yaml_loader import load_yaml_file
from cuecard_robot.coverage.decomposition import dilate_mask
from cuecard_robot.coverage.planner import RobotGeometry, convert_to_metric
from cuecard_robot.drivers.nav2.driver import MAX_DEVIATION_METERS
from cuecard_robot.navigation.occupancy_grid import Mask, OccupancyGrid, Point, load_map
from cuecard_robot.navigation.path_planner import Costmap
from cuecard_robot.world.schema import WorldFile
from cuecard_robot.world.skills import (
    NAVIGATION_SKILLS,
    ROBOT_AT_PREFIX,
    ArgumentType,
    Facts,
    Skill,
)

WORLD_FILE_SUFFIXES = (".world.yaml", ".world.yml")
# Zones are invisible to the LIDAR, so the collision monitor cannot correct a deviation into one.
ZONE_MARGIN_METERS = 0.06
BUNDLED_WORLDS_DIRECTORY = Path(__file__).parents[1] / "worlds"


@dataclass(frozen=True)
class World:
    """A validated world file, its map, the robot's geometry and its Python skills."""

    name: str
    config: WorldFile
    grid: OccupancyGrid
    geometry: RobotGeometry
    skill_functions: Mapping[str, Callable[..., Any]]

    @cached_property
    def skills(self) -> dict[str, Skill]:
        """The usable skills. Only the simulator treats an unbound skill as a success."""
        return {
            name: skill
            for name, skill in self.config.all_skills.items()
            if (name in NAVIGATION_SKILLS or skill.python or skill.ros or not self.config.nav2)
            and all(map(self.get_choices, skill.arguments.values()))
        }

    @property
    def initial_facts(self) -> Facts:
        config = self.config
        return frozenset(
            [ROBOT_AT_PREFIX + config.robot.start, "hand empty", *config.facts]
            + [f"{name} at {world_object.at}" for name, world_object in config.objects.items()]
            + [f"{name} closed" for name in self.get_choices("container")]
        )

    def get_choices(self, argument_type: ArgumentType) -> list[str]:
        config = self.config
        if argument_type == "container":
            return [name for name, place in config.places.items() if place.container]
        if isinstance(argument_type, list):
            return argument_type
        if argument_type == "object":
            return list(config.objects)
        return list(config.places if argument_type == "place" else config.regions)

    def rasterize_polygons(self, polygons: Iterable[list[Point]]) -> Mask:
        image = Image.new("1", self.grid.free.shape[::-1])
        for polygon in polygons:
            ImageDraw.Draw(image).polygon([self.grid.to_pixel(*corner) for corner in polygon], 1)
        return np.array(image)

    def build_costmap(self, avoid: Iterable[str] = ()) -> Costmap:
        """Block the keep-out zones and the `avoid` regions, for both the body and the tool."""
        blocked_mask = self.rasterize_polygons(
            [*self.config.keep_out.values(), *map(self.config.regions.__getitem__, avoid)]
        )
        max_deviation = MAX_DEVIATION_METERS if self.config.nav2 else 0
        inflation_meters = (
            max(0, self.geometry.tool_width / 2 - self.geometry.radius)
            + ZONE_MARGIN_METERS
            + max_deviation
        )
        inflated_mask = dilate_mask(blocked_mask, inflation_meters / (self.grid.resolution or 1))
        return Costmap(self.grid, self.geometry, inflated_mask)


def load_world(path: Path) -> World:
    config = load_yaml_file(path, WorldFile, WorldFile.check_references)
    try:
        name = validate_id(_get_robot_name(path))
        geometry = RobotGeometry(config.robot.radius, config.robot.tool_width)
        grid, _ = convert_to_metric(load_map(path.parent / config.map), geometry)
        skill_functions = {
            skill_name: _import_skill_function(skill_name, skill.python)
            for skill_name, skill in config.all_skills.items()
            if skill.python
        }
        world = World(name, config, grid, geometry, skill_functions)
        for zone, polygon in (*config.regions.items(), *config.keep_out.items()):
            if not world.rasterize_polygons([polygon]).any():
                raise InvalidArgumentError(
                    f"'{zone}' is off the map; give its corners in the map's metres"
                )
        costmap, start = world.build_costmap(), config.places[config.robot.start].at
        for place, place_config in config.places.items():
            if not costmap.is_reachable(start, place_config.at):
                raise InvalidArgumentError(
                    f"the robot does not fit at '{place}', or has no path to it from robot.start"
                )
    except (InvalidArgumentError, ValueError) as error:
        raise InvalidArgumentError(f"{path}: {error}") from None
    return world


def load_worlds(directory: Path | None) -> list[World]:
    directory = (directory or BUNDLED_WORLDS_DIRECTORY).expanduser()
    paths = sorted(
        path for path in directory.glob("[!.]*") if path.name.lower().endswith(WORLD_FILE_SUFFIXES)
    )
    if not paths:
        raise InvalidArgumentError(
            f"{directory} has no file named like NAME{WORLD_FILE_SUFFIXES[0]}"
        )
    paths_by_name: dict[str, Path] = {}
    for path in paths:
        if (other_path := paths_by_name.setdefault(name := _get_robot_name(path), path)) != path:
            raise InvalidArgumentError(f"{other_path} and {path.name} both name the robot '{name}'")
    return list(map(load_world, paths))


def _get_robot_name(path: Path) -> str:
    return path.name.partition(".")[0]


def _import_skill_function(skill_name: str, import_path: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = resolve_name(import_path)
    except (Exception, SystemExit) as error:  # Importing user code can raise any exception.
        raise InvalidArgumentError(
            f"the skill '{skill_name}' cannot load {import_path}: {error}"
        ) from None
    if not callable(function):
        raise InvalidArgumentError(
            f"the skill '{skill_name}' is bound to {import_path}, which is not a function"
        )
    return function
