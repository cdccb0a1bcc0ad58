"""Loads the public face datasets and dlib's face model, and renders camera frames from them."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image

from cuecard_vision.model_download import DETECTOR_FILE, DLIB

FRAME_WIDTH_PIXELS = 640
FRAME_HEIGHT_PIXELS = 480


def link_dlib_models(data_directory: Path, directory: Path) -> Path:
    """Symlink the face detector and dlib's weights into `directory`, and return it.

    The weights come from a third-party package, so only tests use them.
    """
    package_directory = distribution("face-recognition-models").locate_file(
        "face_recognition_models/models"
    )
    for file in (
        data_directory / "models" / DETECTOR_FILE,
        *(Path(f"{package_directory}/{name}") for name in DLIB.files),
    ):
        (directory / file.name).symlink_to(file)
    return directory


def list_images_by_person(data_directory: Path) -> dict[str, list[Path]]:
    images_by_person = defaultdict(list)
    with (data_directory / "faces" / "labels.tsv").open(encoding="utf-8") as labels:
        for row in csv.DictReader(labels, delimiter="\t"):
            images_by_person[row["person"]].append(data_directory / "faces" / row["file"])
    return dict(images_by_person)


def render_camera_frame(placements: Sequence[tuple[Path, int, int]], seed: int = 0) -> bytes:
    """Render a JPEG of images on a gray background, with camera shake and sensor noise.

    Each of `placements` is an image path, its left edge and its size in pixels.
    """
    random = np.random.default_rng(seed)
    canvas = Image.new("RGB", (FRAME_WIDTH_PIXELS, FRAME_HEIGHT_PIXELS), (205, 205, 205))
    for file, left, size in placements:
        x_offset, y_offset = random.integers(-3, 4, 2).tolist()
        with Image.open(file) as image:
            rotated = image.convert("RGB").resize((size, size)).rotate(random.uniform(-1.5, 1.5))
        canvas.paste(rotated, (left + x_offset, (FRAME_HEIGHT_PIXELS - size) // 2 + y_offset))
    noisy = np.asarray(canvas) + random.normal(0, 3, (FRAME_HEIGHT_PIXELS, FRAME_WIDTH_PIXELS, 1))
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(
        jpeg := io.BytesIO(), "JPEG", quality=85
    )
    return jpeg.getvalue()
