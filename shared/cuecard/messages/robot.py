"""The messages that plan, start, monitor and stop a robot's tasks."""

from functools import partial
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat

from cuecard.ids import Id
from cuecard.messages.base import (
    Base64Bytes,
    EmptyResponse,
    Message,
    Payload,
    Request,
)
from cuecard.schema.letter_case import match_case

ROBOT_RECORD_KIND = "robot"
PLANNING_TIMEOUT_SECONDS = 120
TASK_HEARTBEAT_TIMEOUT_SECONDS = 0.8
MAX_REQUEST_CHARACTERS = 500
MAX_PLAN_CHARACTERS = 8000

PlannerKind = Literal["goals", "json", "saycan", "code"]
CoveragePatternKind = Literal["lawnmower", "spiral", "squares", "walls-first"]
TaskState = Literal["planned", "running", "done", "failed", "stopped"]
Point = tuple[float, float]


def build_robot_key(robot: str) -> str:
    """Return the store key of the record of `robot`, which is also the name of its lease."""
    return f"{ROBOT_RECORD_KIND}:{robot}"


class PlanStep(Payload):
    """One call of a skill."""

    model_config = ConfigDict(extra="forbid")

    skill: str
    args: dict[str, str] = {}

    def __str__(self) -> str:
        return f"{self.skill}({', '.join(self.args.values())})"


class Plan(Payload):
    """A sequence of steps, with constraints on the robot's motion."""

    model_config = ConfigDict(extra="forbid")

    steps: list[PlanStep]
    avoid: list[str] = []
    """The regions that no step may enter."""
    pattern: CoveragePatternKind | None = None
    """The coverage pattern for cleaning. The default is the shortest path."""


class StepCandidate(Payload):
    """The SayCan scores of one candidate for a step."""

    step: str
    likelihood: float
    affordance: float


class Proposal(Payload):
    """A planner's response to a request. The robot has not moved yet."""

    kind: Literal["plan", "question", "refusal", "talk"]
    """The kind of response. `talk` means that the text was not a task for a robot."""
    say: str = ""
    """The text to speak: the plan with its exclusions, the question or the reason for refusal."""
    plan: Plan | None = None
    rejections: list[str] = []
    """The reason why each earlier attempt by the LLM was rejected."""
    scores: list[list[StepCandidate]] = []
    """The best candidates for each step."""
    code: str | None = None


class TaskSpec(Payload):
    """Specifies a task by exactly one of `text`, `plan` and `code`."""

    model_config = ConfigDict(extra="forbid")

    text: Annotated[str, Field(min_length=1, max_length=MAX_REQUEST_CHARACTERS)] | None = None
    planner: Annotated[
        PlannerKind, BeforeValidator(partial(match_case, names=get_args(PlannerKind)))
    ] = "goals"
    """The planner that interprets `text`."""
    plan: Annotated[str, Field(max_length=MAX_PLAN_CHARACTERS)] | None = None
    """A plan supplied by the caller, as JSON."""
    code: Annotated[str, Field(max_length=MAX_PLAN_CHARACTERS)] | None = None
    """A plan supplied by the caller, as Python."""


class PlanTask(Request[Proposal]):
    """Asks a robot to plan and validate a task. A repeated request gets the same response."""

    topic = "cuecard.robot.{robot}.plan"
    response_type = Proposal

    robot: Id
    task: Id
    order: TaskSpec
    session: Id | None = None
    """The session that receives the task's progress reports."""
    expires_at: FiniteFloat
    """The Unix time after which the task is neither planned nor started; at most 10 min ahead."""


class TaskStatus(Payload):
    """Describes the state and progress of a task."""

    id: Id
    session: Id | None
    plan: Plan
    state: TaskState
    step: int = 0
    """The number of completed steps."""
    news: str = ""
    """The latest status message, in natural language."""
    coverage: float | None = None
    """The coverage of the area to be cleaned, measured from the robot's actual track."""


class StartTask(Request[TaskStatus]):
    """Starts a planned task, at most once. The task then requires heartbeats."""

    topic = "cuecard.robot.{robot}.start"
    response_type = TaskStatus

    robot: Id
    task: Id


class TaskHeartbeat(Request[TaskStatus]):
    """Confirms that the task's caller is connected. After 0.8 s without one, the task ends."""

    topic = "cuecard.robot.{robot}.heartbeat"
    response_type = TaskStatus

    robot: Id
    task: Id


class WarmUpPlanner(Request[EmptyResponse]):
    """Announces a conversation with the robot, so that the LLM can prefill the world prompt."""

    topic = "cuecard.robot.{robot}.expect"
    response_type = EmptyResponse

    robot: Id


class CancelTask(Request[EmptyResponse]):
    """Ends one task, or prevents it from starting. Unlike `StopRobot`, it does not latch."""

    topic = "cuecard.robot.{robot}.cancel"
    response_type = EmptyResponse

    robot: Id
    task: Id


class RobotStatus(Message):
    """Reports a robot's state. It is published at each change, and at 5 Hz during a task."""

    topic = "cuecard.robot.{robot}.status"

    robot: Id
    stopped: bool
    """A stop is latched, and stays so until `ResetRobot`."""
    place: Point | None
    """The position on the map in meters, or None until it is known."""
    heading: float
    """The heading in radians."""
    facts: list[str]
    task: TaskStatus | None
    """The most recent task."""
    drawing: int
    """A revision number that changes whenever the `route` of `MapSnapshot` does."""


class StopRobot(Request[RobotStatus]):
    """Stops a robot, with any payload or none. It responds once it is at rest and latched."""

    topic = "cuecard.robot.{robot}.stop"
    response_type = RobotStatus

    robot: Id


class ResetRobot(Request[RobotStatus]):
    """Clears a latched stop. The robot does not move until it has a new task."""

    topic = "cuecard.robot.{robot}.reset"
    response_type = RobotStatus

    robot: Id
    world: bool = False
    """Also reset the world state to the initial state in the world file."""


class MapSnapshot(Payload):
    """Everything that the live map displays. Lengths are in meters."""

    picture: Base64Bytes
    """The map as a PNG, whose top row is the map's last row."""
    origin: tuple[float, float, float]
    """The x and y of the image's lower left corner, and its yaw."""
    size: Point
    radius: float
    tool_width: float
    places: dict[str, Point]
    regions: dict[str, list[Point]]
    keep_out: dict[str, list[Point]]
    route: list[Point]
    """The route that the robot is following."""
    track: list[Point]
    """The path that the robot has driven in the most recent task."""
    swept: list[list[Point]]
    """The segments of `track` on which the robot cleaned."""
    status: RobotStatus


class GetMapSnapshot(Request[MapSnapshot]):
    """`web` asks a robot for its map."""

    topic = "cuecard.robot.{robot}.floor"
    response_type = MapSnapshot

    robot: Id


class DescribeRobot(Request[RobotStatus]):
    """Asks a robot for its status."""

    topic = "cuecard.robot.{robot}.describe"
    response_type = RobotStatus

    robot: Id


class ReportTask(Request[EmptyResponse]):
    """`robot` sends `prompt` a status message to speak in the visit that requested the task."""

    topic = "cuecard.prompt.task"
    response_type = EmptyResponse

    session: Id
    task: Id
    news: str
    is_last: bool = False
