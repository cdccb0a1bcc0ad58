"""Renders a coverage plan on its map."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from cuecard_robot.coverage.decomposition import Decomposition
from cuecard_robot.coverage.planner import CoveragePlan
from cuecard_robot.navigation.occupancy_grid import OccupancyGrid

TARGET_SIDE_PIXELS = 1400
BLOCKED_COLOR = (58, 62, 80)
MARGIN_COLOR = (228, 228, 224)
REACHABLE_COLOR = (255, 255, 255)
UNREACHABLE_COLOR = (250, 200, 190)
PATH_COLOR = "#2f5fd0"
START_COLOR = "#13784f"
END_COLOR = "#b92f2a"


def render_plan(
    grid: OccupancyGrid, decomposition: Decomposition, plan: CoveragePlan
) -> Image.Image:
    color_indexes = (
        grid.free.astype(np.uint8)
        + decomposition.free_space
        + (decomposition.free_space & ~decomposition.reachable)
    )
    background = Image.fromarray(
        np.array([BLOCKED_COLOR, MARGIN_COLOR, REACHABLE_COLOR, UNREACHABLE_COLOR], np.uint8)[
            color_indexes
        ]
    )
    left, top, right, bottom = Image.fromarray(grid.free).getbbox() or (0, 0, 1, 1)
    background = ImageOps.expand(background.crop((left, top, right, bottom)), 1, BLOCKED_COLOR)
    scale = max(1, TARGET_SIDE_PIXELS // max(background.size))
    image = ImageOps.scale(background, scale, Image.Resampling.NEAREST)
    pixels = (grid.to_pixel(*waypoint) for waypoint in plan.waypoints)
    path = [((x - left + 1.5) * scale, (y - top + 1.5) * scale) for x, y in pixels]
    draw = ImageDraw.Draw(image)
    draw.line(path, PATH_COLOR, max(1, min(5, scale // 3)), "curve")
    draw.circle(path[-1], 8, END_COLOR)
    draw.circle(path[0], 8, START_COLOR)
    return ImageOps.flip(image) if grid.resolution else image
