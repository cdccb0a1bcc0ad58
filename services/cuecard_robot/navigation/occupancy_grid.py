"""Loads a ROS map_server map or a Moving AI map as an occupancy grid."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cuecard.errors import InvalidArgumentError
from cuecard.schema.yaml_loader import DocumentError, load_yaml_file

Mask = NDArray[np.bool_]
type Point = tuple[float, float]
MAX_PIXELS = 25_000_000
MAP_TOO_LARGE_MESSAGE = f"a map may have at most {MAX_PIXELS:,} squares"
PASSABLE_TERRAIN = ".GS"
IMPASSABLE_TERRAIN = "@OTW"
SLAM_UNKNOWN_GRAY_LEVEL = 205


@dataclass(frozen=True)
class OccupancyGrid:
    """Marks the pixels of a map that are known to be free."""

    free: Mask
    """The mask is indexed by row, then column. A ROS map's first row is its image's last."""
    resolution: float | None = None
    """Meters per pixel, or None for a Moving AI map, whose points are pixel indexes."""
    origin: tuple[float, float, float] = (0, 0, 0)
    warnings: tuple[str, ...] = ()

    def to_point(self, column: float, row: float) -> Point:
        """Return the map coordinates of a pixel's center."""
        if self.resolution is None:
            return column, row
        left, bottom, yaw = self.origin
        offset = complex(column + 0.5, row + 0.5) * self.resolution * _build_rotation(yaw)
        return round(left + offset.real, 4), round(bottom + offset.imag, 4)

    @property
    def frame(self) -> tuple[complex, complex]:
        """The first pixel's center, and the vector to the next pixel in its row."""
        step = (self.resolution or 1) * _build_rotation(self.origin[2])
        return complex(*self.origin[:2]) + (0.5 + 0.5j) * step if self.resolution else 0, step

    def to_pixel(self, x: float, y: float) -> tuple[int, int]:
        if self.resolution is None:
            return round(x), round(y)
        left, bottom, yaw = self.origin
        offset = complex(x - left, y - bottom) / self.resolution / _build_rotation(yaw)
        return math.floor(offset.real), math.floor(offset.imag)


def _build_rotation(yaw: float) -> complex:
    return complex(math.cos(yaw), math.sin(yaw))


class _RosMapMetadata(BaseModel):
    """The contents of a ROS map's YAML file."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    image: str
    resolution: float = Field(ge=0.001)
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Annotated[
        Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())
    ] = "trinary"

    def check_thresholds(self) -> None:
        if self.free_thresh >= self.occupied_thresh:
            raise DocumentError(("free_thresh",), "it must be below occupied_thresh")


def load_map(path: Path) -> OccupancyGrid:
    is_ros = path.suffix.lower() in (".yaml", ".yml")
    metadata = (
        load_yaml_file(path, _RosMapMetadata, _RosMapMetadata.check_thresholds) if is_ros else None
    )
    try:
        return _load_ros_map(metadata, path.parent) if metadata else _load_moving_ai_map(path)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.strerror else f"{path}: {error}"
        raise InvalidArgumentError(cause) from None
    except (ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InvalidArgumentError(f"{path}: {error}") from None


def _load_ros_map(metadata: _RosMapMetadata, directory: Path) -> OccupancyGrid:
    with Image.open(directory / metadata.image) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(MAP_TOO_LARGE_MESSAGE)
        is_16_bit = image.mode.startswith("I")
        pixels = np.asarray(image if is_16_bit else image.convert("RGBA"))[::-1]
    gray = (pixels // 257 if is_16_bit else pixels[..., :3].sum(2, np.uint16) // 3).astype(np.uint8)
    levels = np.arange(256)
    occupancy = levels / 255 if metadata.negate else 1 - levels / 255
    is_free = (levels / 100 if metadata.mode == "raw" else occupancy) <= metadata.free_thresh
    free, warnings = is_free[gray] & (is_16_bit or pixels[..., 3] == 255), []
    if (free & (gray == SLAM_UNKNOWN_GRAY_LEVEL)).any():
        warnings.append("Its free_thresh makes grey free, as in Nav2. 0.196 would make it unknown.")
    if metadata.origin[2]:
        warnings.append("Its origin's yaw is applied, though Nav2's costmaps ignore that.")
    return OccupancyGrid(free, metadata.resolution, metadata.origin, tuple(warnings))


def _load_moving_ai_map(path: Path) -> OccupancyGrid:
    if path.stat().st_size > 2 * MAX_PIXELS:
        raise ValueError(MAP_TOO_LARGE_MESSAGE)
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").strip().splitlines()]
    header = dict(zip(words := " ".join(lines[:3]).lower().split(), words[1:], strict=False))
    height, width, rows = header.get("height", ""), header.get("width", ""), lines[4:]
    if not (height.isdecimal() and width.isdecimal() and lines[3:4] == ["map"] and rows):
        raise ValueError(
            "it is neither a ROS map's .yaml file nor a Moving AI grid, which begins with the "
            "lines 'type', 'height', 'width' and 'map'"
        )
    if len(rows) != int(height):
        raise ValueError(f"it has {len(rows)} rows, and its header says {height}")
    for line_number, row in enumerate(rows, 5):
        if len(row) != int(width):
            raise ValueError(
                f"line {line_number} has {len(row)} cells, and its header says {width}"
            )
        if unknown_terrain := set(row) - set(PASSABLE_TERRAIN + IMPASSABLE_TERRAIN):
            raise ValueError(
                f"line {line_number} has {min(unknown_terrain)!r}, which is not a terrain type"
            )
    terrain = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1)
    return OccupancyGrid(np.isin(terrain, list(PASSABLE_TERRAIN.encode())))
