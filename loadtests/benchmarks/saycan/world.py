"""Builds an office kitchen world that contains every object of the dataset."""

from collections.abc import Mapping

import numpy as np

from cuecard_robot.coverage.planner import RobotGeometry
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World
from cuecard_robot.world.schema import WorldFile

PERSON_PLACE = "sofa"
DEFAULT_PLACE = "shelf"
PLACES = [PERSON_PLACE, DEFAULT_PLACE, "table", "counter", "trash", "drawer"]
OBJECT_DESCRIPTIONS = {
    "water": "drink, still, healthy, hydrating",
    "tea": "drink, caffeine",
    "coke": "drink, soda, sweet, caffeine",
    "pepsi": "drink, soda, sweet, caffeine",
    "7up": "drink, soda, sweet, lemon",
    "sprite": "drink, soda, sweet, lemon",
    "lime soda": "drink",
    "grapefruit soda": "drink",
    "redbull": "energy drink, sweet, caffeine",
    "apple": "fruit, snack, food, healthy",
    "orange": "fruit, snack, food, healthy",
    "banana": "fruit, snack, food, healthy",
    "energy bar": "snack, food, sweet",
    "multigrain chips": "snack, food",
    "rice chips": "snack, food",
    "sea salt chips": "snack, food, salty",
    "jalapeno chips": "snack, food, spicy",
    "sponge": "cleans up spills",
}


def get_object_kind(name: str) -> str:
    """Strip the suffix that numbers a duplicate object, as in "orange 2"."""
    return name.rstrip("0123456789 ")


def build_kitchen_state(object_places: Mapping[str, str]) -> WorldState:
    places: dict[str, dict[str, object]] = {
        name: {"at": (1 + index / 2, 1), "container": name == "drawer"}
        for index, name in enumerate(PLACES)
    }
    places["counter"]["also"] = ["close counter"]
    objects = {
        name: {
            "at": place,
            "also": [kind] * (kind != name),
            "about": OBJECT_DESCRIPTIONS[kind].split(", "),
        }
        for name, place in object_places.items()
        for kind in [get_object_kind(name)]
    }
    layout = {
        "map": "none",
        "robot": {"start": PERSON_PLACE},
        "person": PERSON_PLACE,
        "trash": "trash",
    }
    world_file = WorldFile.model_validate({**layout, "places": places, "objects": objects})
    world = World(
        "kitchen", world_file, OccupancyGrid(np.ones((40, 100), bool), 0.05), RobotGeometry(), {}
    )
    return WorldState(world, world.initial_facts, world_file.places[PERSON_PLACE].at)
