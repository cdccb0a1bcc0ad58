"""A benchmark baseline in which an LLM plans the coverage of an empty square grid.

The LLM writes waypoints separated by `|`. An evaluator scores them, and returns the reason for any
rejection to the LLM.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from cuecard.messages.tools import ChatMessage
from cuecard_robot.coverage.decomposition import Pixel
from cuecard_robot.coverage.planner import remove_collinear_points

type ChatFunction = Callable[[Sequence[ChatMessage]], Awaitable[str]]
WAYPOINT_PATTERN = re.compile(r"(-?\d{1,6})\s*,\s*(-?\d{1,6})")
# A plan passes if it visits every cell within these limits on its moves and turns.
MAX_MOVE_RATIO = 1.5
MAX_TURNS_PER_CELL = 1.0
MAX_LISTED_CELLS = 8


@dataclass(frozen=True)
class WaypointScore:
    """The metrics of a list of waypoints, and the reason for its rejection, if any."""

    waypoints: list[Pixel]
    """These run from the start up to the first invalid waypoint."""
    coverage: float
    move_count: int
    turn_count: int
    cpl: float
    rejection_reason: str | None


def evaluate_waypoints(response: str, side: int, start: Pixel) -> WaypointScore:
    parsed_waypoints = [(int(x), int(y)) for x, y in WAYPOINT_PATTERN.findall(response)]
    cells, walk, rejection_reason = set(product(range(side), range(side))), [start], None
    for previous, target in pairwise([start, *parsed_waypoints]):
        if target not in cells:
            rejection_reason = f"{_format_cell(target)} is outside the grid."
        elif previous[0] != target[0] and previous[1] != target[1]:
            rejection_reason = f"{_format_cell(previous)} to {_format_cell(target)} is a diagonal."
        if rejection_reason:
            break
        while (position := walk[-1]) != target:
            x, y = (
                (to_value > from_value) - (to_value < from_value)
                for from_value, to_value in zip(position, target, strict=True)
            )
            walk.append((position[0] + x, position[1] + y))
    move_count = len(walk) - 1
    missed_cells = sorted(cells - set(walk))
    waypoints = remove_collinear_points(walk)
    min_move_count = side**2 - 1 + side % 2 * (sum(start) % 2)
    turn_count = max(0, len(waypoints) - 2)
    if missed_cells:
        examples = " ".join(map(_format_cell, missed_cells[:MAX_LISTED_CELLS]))
        rejection_reason = (
            rejection_reason or f"It misses {len(missed_cells)} cells, such as {examples}."
        )
    elif move_count > MAX_MOVE_RATIO * min_move_count or turn_count > MAX_TURNS_PER_CELL * len(
        cells
    ):
        rejection_reason = (
            rejection_reason
            or f"It takes {move_count} moves and {turn_count} turns; "
            f"{min_move_count} moves will do."
        )
    coverage = 1 - len(missed_cells) / len(cells)
    return WaypointScore(
        waypoints,
        coverage,
        move_count,
        turn_count,
        coverage * min_move_count / max(move_count, min_move_count, 1),
        rejection_reason,
    )


async def generate_waypoints(
    chat: ChatFunction, side: int, start: Pixel, max_attempts: int
) -> WaypointScore:
    """Return the first attempt that passes, or else the best rejected one."""
    prompt = (
        f"A robot is in a {side} by {side} grid of cells, from 0,0 to {side - 1},{side - 1}. "
        f"It is at {_format_cell(start)}. Plan a short path that visits every cell. "
        "It drives straight "
        "from one waypoint to the next, along a row or a column. Answer only with waypoints "
        "between bars. For a 3 by 3 grid from 0,0 that would be 0,0|2,0|2,1|0,1|0,2|2,2"
    )
    messages, scores = [ChatMessage(role="user", content=prompt)], []
    for _ in range(max_attempts):
        response = await chat(messages)
        scores.append(score := evaluate_waypoints(response, side, start))
        if score.rejection_reason is None:
            return score
        messages[1:] = [
            ChatMessage(role="assistant", content=response),
            ChatMessage(
                role="user", content=f"Rejected. {score.rejection_reason} Write the path again."
            ),
        ]
    return max(scores, key=lambda score: score.cpl)


def _format_cell(cell: Pixel) -> str:
    return f"{cell[0]},{cell[1]}"
