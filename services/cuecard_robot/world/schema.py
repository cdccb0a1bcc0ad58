"""The schema of a world file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FiniteFloat, StringConstraints, model_validator

from cuecard.schema.base import COERCE_TO_TEXT, Name, Phrase, Phrases, StrictModel
from cuecard.schema.letter_case import match_case_at
from cuecard.schema.yaml_loader import DocumentError
from cuecard_robot.world.skills import BUILTIN_SKILLS, HERE, NAVIGATION_SKILLS, Skill

Meters = Annotated[FiniteFloat, Field(ge=-1e5, le=1e5)]
Coordinates = tuple[Meters, Meters]
Label = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^\w[\w' -]{0,39}$"), COERCE_TO_TEXT
]


def _expand_rectangle(corners: list[Coordinates]) -> list[Coordinates]:
    """Expand two opposite corners to a rectangle, and leave a polygon unchanged."""
    if len(corners) > 2:
        return corners
    (left, bottom), (right, top) = corners
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


Polygon = Annotated[
    list[Coordinates], Field(min_length=2, max_length=200), AfterValidator(_expand_rectangle)
]


class Place(StrictModel):
    """A named place that the robot can go to."""

    at: Coordinates
    """The map position, in meters, from which the robot uses the place."""
    also: Phrases = []
    """Aliases by which a request may refer to it."""
    container: bool = False
    """Whether it starts closed and must be opened."""


class WorldObject(StrictModel):
    """An object that the robot can pick up."""

    at: Label
    """The name of the place where it starts."""
    also: Phrases = []
    """Aliases by which a request may refer to it."""
    about: Phrases = []
    """What it is and is for, such as `[drink, fizzy]`."""


class RobotConfig(StrictModel):
    """The robot's starting place and its dimensions, in meters."""

    start: Label
    """The name of the place where it starts."""
    radius: float = Field(0.18, gt=0, le=5)
    tool_width: float = Field(0.3, ge=0.01, le=20)


class SimulatorConfig(StrictModel):
    """The options of a simulated robot."""

    speed: float = Field(1, gt=0, le=1000)
    """The simulation speed, as a multiple of real time."""
    follower: Literal["turn-and-drive", "pursuit"] = "turn-and-drive"
    obstacles: list[Coordinates] = Field([], max_length=100)
    """The centers of obstacles 0.3 m in diameter, which are not on the map."""


class WorldFile(StrictModel):
    """One robot and its environment: the map, places, objects, regions and skills."""

    map: Phrase
    """A ROS map's `.yaml`, or a Moving AI `.map` whose cells are a metre wide."""
    robot: RobotConfig
    places: dict[Label, Place] = Field(min_length=1, max_length=200)
    person: Label | None = None
    """The place that "bring me" means."""
    trash: Label | None = None
    """The place that "throw away" means."""
    objects: dict[Label, WorldObject] = Field({}, max_length=200)
    regions: dict[Label, Polygon] = Field({}, max_length=100)
    """Areas to clean or avoid, each as a polygon's corners or two opposite corners."""
    keep_out: dict[Label, Polygon] = Field({}, max_length=100)
    """Areas that the robot never enters."""
    facts: Phrases = []
    """Additional initial facts, for custom skills."""
    skills: dict[Name, Skill] = Field({}, max_length=50)
    nav2: Annotated[str, StringConstraints(pattern=r"^wss?://\S+$")] | None = None
    """The address of a real robot's rosbridge. Without it, the robot is simulated."""
    simulator: SimulatorConfig = SimulatorConfig()

    @model_validator(mode="before")
    @classmethod
    def _match_place_case(cls, data: Any) -> Any:
        places = data.get("places") if isinstance(data, dict) else None
        if isinstance(places, dict):
            for path in ("robot.start", "person", "trash", "objects.*.at"):
                data = match_case_at(data, path, places)
        return data

    def check_references(self) -> None:
        place_references: dict[tuple[str, ...], str | None] = {
            ("robot", "start"): self.robot.start,
            ("person",): self.person,
            ("trash",): self.trash,
            **{
                ("objects", name, "at"): world_object.at
                for name, world_object in self.objects.items()
            },
        }
        for path, place in place_references.items():
            if place and place not in self.places:
                raise DocumentError(path, f"there is no place '{place}'")
        for name in self.objects:
            if name == "robot" or name.startswith("not "):
                raise DocumentError(("objects", name), "must not be 'robot' or start with 'not '")
        for name, skill in self.all_skills.items():
            if error_message := self._find_skill_error(name, skill):
                raise DocumentError(("skills", name), error_message)

    @property
    def all_skills(self) -> dict[str, Skill]:
        overrides = {
            name: BUILTIN_SKILLS.get(name, custom_skill).model_copy(
                update={
                    field: getattr(custom_skill, field) for field in custom_skill.model_fields_set
                }
            )
            for name, custom_skill in self.skills.items()
        }
        return BUILTIN_SKILLS | overrides

    def _find_skill_error(self, name: str, skill: Skill) -> str | None:
        if not skill.does:
            return "`does` is required"
        if name in NAVIGATION_SKILLS and skill != BUILTIN_SKILLS[name]:
            return "a navigation skill cannot be overridden"
        if skill.python and skill.ros:
            return "`python` and `ros` are mutually exclusive"
        try:
            unknown_placeholders = skill.placeholders - {*skill.arguments, HERE}
        except ValueError as error:
            return str(error)
        if skill.ros:
            unknown_placeholders |= skill.ros.placeholders - set(skill.arguments)
        if unknown_placeholders:
            return f"{{{min(unknown_placeholders)}}} is not one of its arguments"
        return None
