"""Describes as much of a world as fits in a prompt."""

from cuecard_robot.planning.nlu.entity_linker import (
    get_object_traits,
    link_entities,
    split_words,
    stem_word,
)
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import get_robot_place

MAX_LISTED_NAMES = 24
MAX_DESCRIPTION_CHARACTERS = 60


def select_relevant_names(names: list[str], text: str, world: World) -> list[str]:
    """Return the `names` that are most relevant to `text`.

    They keep their order, so that a small world has the same prompt for every request.
    """
    mentioned_names = {name for word in link_entities(text, world) for name in word.names}
    stems, traits = set(map(stem_word, split_words(text))), get_object_traits(world)
    ranked = sorted(
        names, key=lambda name: (name not in mentioned_names, -len(stems & traits.get(name, set())))
    )
    return [name for name in names if name in ranked[:MAX_LISTED_NAMES]]


def describe_object(object_name: str, world: World) -> str:
    world_object = world.config.objects[object_name]
    description = ", ".join([*world_object.also[:1], *world_object.about])[
        :MAX_DESCRIPTION_CHARACTERS
    ]
    return f"{object_name} ({description})" if description else object_name


def build_world_prompt(text: str, world_state: WorldState) -> str:
    """Describe where objects are, for the planners in which the LLM chooses each step."""
    world, config = world_state.world, world_state.world.config
    object_names = select_relevant_names(world.get_choices("object"), text, world)
    object_places = {
        object_name: world_state.get_object_place(object_name) for object_name in object_names
    }
    places = [
        *select_relevant_names(world.get_choices("place"), text, world),
        *filter(None, object_places.values()),
    ]
    lines = []
    for place in dict.fromkeys(places):
        flags = {
            "the person": place == config.person,
            "closed": f"{place} closed" in world_state.facts,
        }
        annotation = "".join(f" ({word})" for word, is_set in flags.items() if is_set)
        listing = ", ".join(
            describe_object(object_name, world)
            for object_name in object_names
            if object_places[object_name] == place
        )
        lines.append(f"{place}{annotation}: {listing or '-'}")
    if config.regions:
        lines.append(
            f"Regions: {', '.join(select_relevant_names(world.get_choices('region'), text, world))}"
        )
    held_object = world_state.held_object or "nothing"
    robot_line = f"Robot: at {get_robot_place(world_state.facts)}, holding {held_object}"
    return "\n".join([*lines, robot_line, f"Request: {text}"])


EXAMPLE_WORLD_PROMPT = (
    "porch (the person): -\nbench: hammer (tool), saw (tool), rag\nskip: -\nRegions: yard\n"
    "Robot: at porch, holding nothing\nRequest: "
)
"""This is unlike any real world, so that the LLM copies the format and not the answer."""
