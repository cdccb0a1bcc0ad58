"""Decodes, detects, aligns and embeds faces. It runs in a `ModelProcess`."""

import io
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image

from cuecard.errors import InvalidArgumentError
from cuecard.inference import model_cache
from cuecard.messages.vision import MAX_FRAME_SIDE_PIXELS
from cuecard_vision.faces.detector import FaceDetector, crop_aligned_face
from cuecard_vision.faces.embedders import load_embedder
from cuecard_vision.faces.types import Face, Image, Vector
from cuecard_vision.model_download import DETECTOR_FILE, FaceModel

# Images are resized to these sizes for detection. YuNet detects faces of 10 to 300 pixels or so.
DETECTION_SIDE_PIXELS = 192
ALIGNMENT_SIDE_PIXELS = 384
STILL_SIDES_PIXELS = (256, 640)
STILL_MARGIN_PIXELS = 32
CROP_SIDE_PIXELS = 64


class FaceFeatures(NamedTuple):
    """The inputs that identification needs from one face."""

    embedding: Vector
    crop: Image
    """The aligned crop, which is the input of a trained `FaceClassifier`."""


class ImageAnalysis(NamedTuple):
    """The faces that were detected in a still image."""

    face_widths: list[float]
    """The width of each face in pixels, largest first."""
    features: FaceFeatures | None
    """The features of the largest face."""


class FacePipeline:
    """Holds the face detector and the embedder, and runs them on JPEG images."""

    def __init__(self, model: FaceModel) -> None:
        cv2.setNumThreads(1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        with model_cache.translate_load_errors(str(model.directory)):
            self._detector = FaceDetector(model.directory / DETECTOR_FILE)
            self._embed = load_embedder(model)

    def warm_up(self) -> None:
        """Do nothing: `ModelProcess` loads the models before its first job."""

    def detect_faces(self, jpeg: bytes) -> list[Face]:
        return self._detector.detect_faces(
            decode_jpeg(jpeg, DETECTION_SIDE_PIXELS), DETECTION_SIDE_PIXELS
        )

    def extract_features(self, jpeg: bytes, face: Face) -> FaceFeatures:
        """Detect `face` again at a larger size, for accurate landmarks, and then embed it."""
        image = decode_jpeg(jpeg)
        matches = (
            new
            for new in self._detector.detect_faces(image, ALIGNMENT_SIDE_PIXELS)
            if _is_same_position(new, face)
        )
        return self._compute_features(
            image, next(matches, face).scale_detection_row(image), mirrored=False
        )

    def analyze_image(self, jpeg: bytes) -> ImageAnalysis:
        image = decode_jpeg(jpeg)
        faces: list[Face] = []
        for side in STILL_SIDES_PIXELS:
            detections = self._detector.detect_faces(image, side, STILL_MARGIN_PIXELS)
            faces += [
                new for new in detections if not any(_is_same_position(new, old) for old in faces)
            ]
        faces.sort(key=lambda face: -face.size)
        features = (
            self._compute_features(image, faces[0].scale_detection_row(image), mirrored=True)
            if faces
            else None
        )
        return ImageAnalysis([face.size * max(image.shape) for face in faces], features)

    def _compute_features(self, image: Image, row: Vector, *, mirrored: bool) -> FaceFeatures:
        return FaceFeatures(
            self._embed(image, row, mirrored), crop_aligned_face(image, row, CROP_SIDE_PIXELS)
        )


def _is_same_position(face: Face, other: Face) -> bool:
    return face.compute_distance(other) < 0.5


def decode_jpeg(jpeg: bytes, min_side: int = MAX_FRAME_SIDE_PIXELS) -> Image:
    """Decode `jpeg`, at a reduced size that is cheaper if `min_side` pixels are enough."""
    try:
        image = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if (longest_side := max(image.size)) > MAX_FRAME_SIDE_PIXELS:
            raise ValueError(f"it is {image.width} by {image.height} pixels")
        width, height = (max(1, length * min_side // longest_side) for length in image.size)
        image.draft("RGB", (width, height))
        return np.frombuffer(image.convert("RGB").tobytes("raw", "BGR"), np.uint8).reshape(
            image.height, image.width, 3
        )
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        cause = "it is not a JPEG" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise InvalidArgumentError(
            f"A frame must be a whole JPEG of at most {MAX_FRAME_SIDE_PIXELS} pixels a side: "
            f"{cause}"
        ) from None
