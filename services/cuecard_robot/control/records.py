"""The stored records of a robot and its tasks. Only the robot's leader replica writes them."""

from cuecard.messages.robot import ROBOT_RECORD_KIND, Point, Proposal, TaskStatus
from cuecard.store import Record

TASK_TTL_SECONDS = 3600


class RobotRecord(Record):
    """A robot's persistent state.

    It is written by compare-and-set before each step, which fences off a previous leader.
    """

    kind = ROBOT_RECORD_KIND

    holder: int = 0
    """The epoch of the leader's lease."""
    stopped: bool = False
    first_facts: list[str] = []
    """The world file's initial facts. If they have changed, `facts` is stale."""
    facts: list[str] = []
    place: Point | None = None
    heading: float = 0
    task: TaskStatus | None = None


class TaskRecord(Record):
    """A task's plan and status.

    It outlives the request's expiry, so a late retry can never run the task again.
    """

    kind = "task"

    proposal: Proposal
    status: TaskStatus | None
    """None if the proposal has no plan."""
    expires_at: float
    spell: str
    """The controller's `stop_generation` when planning began.

    A stop or a takeover changes it, and the task can then no longer start.
    """
