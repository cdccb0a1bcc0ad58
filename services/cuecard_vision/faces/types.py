"""The types of a detected face, and the distance between embeddings."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Image = NDArray[np.uint8]
"""Height by width by channel, in BGR order."""


@dataclass(frozen=True, eq=False)
class Face:
    """A detected face. Positions and lengths are in units of the image's longer side."""

    x: float
    y: float
    """`x` and `y` are the center of the bounding box."""
    size: float
    """The width of the bounding box."""
    is_frontal: bool
    thumbnail: Image
    """A small grayscale patch, only detailed enough to detect a sudden change."""
    detection_row: Vector
    """YuNet's output row: a bounding box, five landmarks and a score."""
    image_size: tuple[float, float] = (1, 1)
    """The image's width and height."""

    def scale_detection_row(self, image: Image) -> Vector:
        """Return `detection_row` in the pixel coordinates of `image`."""
        return np.append(self.detection_row[:14] * max(image.shape[:2]), self.detection_row[14])

    def compute_similarity(self, other: Face) -> float:
        """Return the normalized correlation, at most 1, with the thumbnail of a later frame.

        The center of this thumbnail is searched for in the other, because bounding boxes jitter.
        """
        height, width = self.thumbnail.shape
        center = self.thumbnail[height // 6 : height * 5 // 6, width // 6 : width * 5 // 6]
        if not center.size or np.greater(center.shape, other.thumbnail.shape).any():
            return 0
        return float(cv2.matchTemplate(other.thumbnail, center, cv2.TM_CCOEFF_NORMED).max())

    def compute_distance(self, other: Face) -> float:
        """Return the distance between the two centers, in face widths."""
        return math.hypot(self.x - other.x, self.y - other.y) / max(self.size, other.size)


def compute_min_distance(vector: Vector, others: list[Vector]) -> float:
    """Return the Euclidean distance from `vector` to the nearest of `others`."""
    return float(np.linalg.norm(np.array(others) - vector, axis=1).min())
