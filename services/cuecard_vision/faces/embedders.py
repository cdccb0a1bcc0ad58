"""Face embedding with SFace or dlib. Embeddings of the same person are close together."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from cuecard.errors import ModelError
from cuecard_vision.faces.types import Image, Vector
from cuecard_vision.model_download import DLIB, SFACE, FaceModel

type EmbedFunction = Callable[[Image, Vector, bool], Vector]
"""Takes an image, a detection row in pixels, and whether to average with the mirror image."""


def load_embedder(model: FaceModel) -> EmbedFunction:
    return {SFACE: _load_sface, DLIB: _load_dlib}[model.embedder](
        *(model.directory / file for file in model.embedder.files)
    )


def _load_sface(*files: Path) -> EmbedFunction:
    sface = cv2.FaceRecognizerSF.create(str(files[0]), "")

    def embed(image: Image, row: Vector, mirrored: bool) -> Vector:
        aligned = sface.alignCrop(image, row)
        views = [aligned, cv2.flip(aligned, 1)][: 1 + mirrored]
        embedding = np.sum([sface.feature(view).flatten() for view in views], axis=0)
        return cast(Vector, embedding / np.linalg.norm(embedding))

    return embed


def _load_dlib(*files: Path) -> EmbedFunction:
    try:
        import dlib
    except ImportError:
        raise ModelError("dlib's model needs the dlib package: pip install dlib") from None
    resnet = dlib.face_recognition_model_v1(str(files[0]))
    landmarks = dlib.shape_predictor(str(files[1]))

    def embed(image: Image, row: Vector, mirrored: bool) -> Vector:
        rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        x, y, width, height = (round(float(value)) for value in row[:4])
        shape = landmarks(rgb, dlib.rectangle(x, y, x + width, y + height))
        chip = dlib.get_face_chip(rgb, shape)
        views = [chip, cv2.flip(chip, 1)][: 1 + mirrored]
        return cast(Vector, np.array(resnet.compute_face_descriptor(views), np.float32).mean(0))

    return embed
