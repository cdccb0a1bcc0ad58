"""Builds the payload of a robot's live map."""

import io
from collections.abc import Sequence

from PIL import Image, ImageOps

from cuecard.messages.robot import MapSnapshot, Point
from cuecard_robot.control.controller import RobotController
from cuecard_robot.world.model import World

MAX_IMAGE_SIDE_PIXELS = 1200
MAX_POINTS = 4000


def render_map_image(world: World) -> bytes:
    image = ImageOps.flip(Image.fromarray(world.grid.free))
    image.thumbnail((MAX_IMAGE_SIDE_PIXELS, MAX_IMAGE_SIDE_PIXELS), Image.Resampling.NEAREST)
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def build_map_view(robot: RobotController, map_image: bytes) -> MapSnapshot:
    world, trajectory, executor = robot.world, robot.driver.trajectory, robot.executor
    height, width = (side * (world.grid.resolution or 1) for side in world.grid.free.shape)
    cleaning_slices = executor.cleaning_slices if executor else []
    stride = len(trajectory) // MAX_POINTS + 1

    def downsample_points(points: Sequence[complex]) -> list[Point]:
        return [
            (round(point.real, 2), round(point.imag, 2))
            for point in [*points[::stride], *points[-1:]]
        ]

    return MapSnapshot(
        picture=map_image,
        origin=world.grid.origin,
        size=(width, height),
        radius=world.geometry.radius,
        tool_width=world.geometry.tool_width,
        places={name: place.at for name, place in world.config.places.items()},
        regions=world.config.regions,
        keep_out=world.config.keep_out,
        route=executor.route[:MAX_POINTS] if executor else [],
        track=downsample_points(trajectory) if executor else [],
        swept=[downsample_points(trajectory[span]) for span in cleaning_slices],
        status=robot.status,
    )
