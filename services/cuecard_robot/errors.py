"""The errors that navigation, the planners and the plan executor share."""

from cuecard.errors import ConflictError, InvalidArgumentError
from cuecard.language.robot_lines import format_robot_line


class RefusalError(ConflictError):
    """The robot cannot do a task. Unlike that of any other error, the message is spoken.

    `reason` is a key of the locale's `robot_lines`, and `arguments` fill that line.
    """

    def __init__(self, reason: str, /, **arguments: object) -> None:
        super().__init__(format_robot_line(reason, **arguments))
        self.reason = reason


class NoPathError(InvalidArgumentError):
    """No collision-free path exists, or the robot does not fit at one of its ends."""
