"""Face detection with YuNet."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np

from cuecard_vision.faces.types import Face, Image, Vector

MIN_SCORE = 0.8
MAX_FACES = 10
MAX_NOSE_OFFSET = 0.45  # From the midpoint of the eyes, in units of the distance between them.


class FaceDetector:
    """Detects faces and their landmarks with OpenCV's YuNet model."""

    def __init__(self, model_path: Path) -> None:
        self._yunet = cv2.FaceDetectorYN.create(str(model_path), "", (320, 320), MIN_SCORE)

    def detect_faces(self, image: Image, side: int, margin: int = 0) -> list[Face]:
        """Return the faces in `image`, largest first, searching with its longer side at `side`.

        Padding of `margin` pixels lets YuNet detect a face that fills the image.
        """
        height, width = image.shape[:2]
        longest_side = max(height, width)
        scale = side / longest_side
        size = max(1, round(width * scale)), max(1, round(height * scale))
        resized = cv2.resize(
            image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        )
        resized = cv2.copyMakeBorder(resized, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        self._yunet.setInputSize((resized.shape[1], resized.shape[0]))
        rows, faces = self._yunet.detect(resized)[1], []
        for row in sorted(() if rows is None else rows, key=lambda row: -row[2])[:MAX_FACES]:
            thumbnail = _extract_thumbnail(cast(Image, resized), row)
            row[:2] -= margin
            row[4:14] -= margin
            row[:14] /= side
            x, y = (row[:2] + row[2:4] / 2).tolist()
            right_eye, left_eye, nose = row[4:10].reshape(3, 2)
            eye_axis = left_eye - right_eye
            offset = abs((nose - (right_eye + left_eye) / 2) @ eye_axis)
            is_frontal = bool(offset < MAX_NOSE_OFFSET * (eye_axis @ eye_axis))
            image_size = width / longest_side, height / longest_side
            faces.append(Face(x, y, float(row[2]), is_frontal, thumbnail, row, image_size))
        return faces


def crop_aligned_face(image: Image, row: Vector, side_pixels: int) -> Image:
    """Return a square crop of the face, rotated so that the eyes are level."""
    center, eye_axis = row[:2] + row[2:4] / 2, row[6:8] - row[4:6]
    tilt = float(np.degrees(np.arctan2(eye_axis[1], eye_axis[0])))
    transform = cv2.getRotationMatrix2D(
        center.tolist(), tilt, 2 * side_pixels / max(1, float(row[3]))
    )
    transform[:, 2] = transform[:, 2] + side_pixels - center
    oversampled = cv2.warpAffine(image, transform, (2 * side_pixels, 2 * side_pixels))
    return cast(
        Image, cv2.resize(oversampled, (side_pixels, side_pixels), interpolation=cv2.INTER_AREA)
    )


def _extract_thumbnail(image: Image, row: Vector) -> Image:
    size = [max(1, round(float(side))) for side in row[2:4]]
    patch = cv2.getRectSubPix(image, size, (row[:2] + row[2:4] / 2).tolist())
    return cast(Image, cv2.blur(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), (3, 3)))
