"""Trains a YOLO11 classifier on images of enrolled users, and installs it in the gallery."""

import tempfile
from pathlib import Path

import cv2

from cuecard.errors import CuecardError, InvalidArgumentError
from cuecard.ids import ID_PATTERN
from cuecard.media.images import convert_to_jpeg
from cuecard.settings import Settings
from cuecard.store import Store
from cuecard_vision.faces.pipeline import CROP_SIDE_PIXELS, FacePipeline
from cuecard_vision.faces.types import Image
from cuecard_vision.gallery.embedding_index import EmbeddingIndex
from cuecard_vision.gallery.enrollment import validate_portrait
from cuecard_vision.gallery.repository import Gallery, StoredClassifier
from cuecard_vision.model_download import fetch_face_model, find_face_model
from cuecard_vision.yolo.loader import import_ultralytics

UNTRAINED_MODEL = "yolo11n-cls.yaml"
MIN_USERS = 2
MIN_IMAGES_PER_USER = 3
IMAGES_PER_EPOCH = 256


async def train_classifier(
    directory: Path, base_weights: Path | None, epochs: int, settings: Settings, store: Store
) -> list[str]:
    """Train on `directory`, which has a subdirectory of images per user id. Return the ids."""
    import_ultralytics()
    model, gallery = find_face_model(fetch_face_model(settings)), Gallery(store)
    images_by_user = _list_images_by_user(directory)
    enrollments_by_user = {user: await gallery.load_enrollments(user) for user in images_by_user}
    if unenrolled_users := [user for user in images_by_user if not enrollments_by_user[user]]:
        raise CuecardError(
            f"Enrol these users first, to record their consent: {', '.join(unenrolled_users)}"
        )
    pipeline, index = FacePipeline(model), await gallery.load_index(model.embedder)
    crops = {
        user: [
            _extract_verified_crop(
                file, user, pipeline, index, model.embedder.verification_threshold
            )
            for file in files
        ]
        for user, files in images_by_user.items()
    }
    classifier = StoredClassifier(
        classes=list(crops),
        faces=[name for enrollments in enrollments_by_user.values() for name in enrollments],
        onnx=_fit_model(list(crops.values()), base_weights, epochs),
    )
    if not await gallery.install_classifier(classifier):
        raise CuecardError("An enrolment was deleted during training. Train again.")
    return classifier.classes


def _list_images_by_user(directory: Path) -> dict[str, list[Path]]:
    images_by_user = {
        user_directory.name: sorted(
            file for file in user_directory.glob("[!.]*") if file.suffix not in (".db", ".ini")
        )
        for user_directory in sorted(directory.glob("*/"))
        if ID_PATTERN.fullmatch(user_directory.name) and user_directory.name != "__MACOSX"
    }
    if (
        len(images_by_user) < MIN_USERS
        or min(map(len, images_by_user.values())) < MIN_IMAGES_PER_USER
    ):
        raise CuecardError(
            f"{directory} needs a subdirectory for each of at least {MIN_USERS} people, named by "
            f"their id, with at least {MIN_IMAGES_PER_USER} pictures in each."
        )
    return images_by_user


def _extract_verified_crop(
    file: Path, user: str, pipeline: FacePipeline, index: EmbeddingIndex, max_distance: float
) -> Image:
    try:
        features = validate_portrait(pipeline.analyze_image(convert_to_jpeg(file)))
        distance = index.compute_user_distance(features.embedding, user)
        if distance is None or distance > max_distance:
            raise InvalidArgumentError(f"this is not the face that is enrolled as '{user}'")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{file}: {error}") from None
    return features.crop


def _fit_model(crops_by_class: list[list[Image]], base_weights: Path | None, epochs: int) -> bytes:
    """Return the trained ONNX model. Crops and checkpoints are temporary, and are deleted."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        train_count = max(IMAGES_PER_EPOCH // len(crops_by_class), *map(len, crops_by_class))
        for class_index, crops in enumerate(crops_by_class):
            for split, count in (("train", train_count), ("val", 1)):
                class_directory = Path(temporary_directory, "data", split, f"{class_index:06}")
                class_directory.mkdir(parents=True)
                for index in range(count):
                    cv2.imwrite(str(class_directory / f"{index}.png"), crops[index % len(crops)])
        yolo = import_ultralytics().YOLO(base_weights or UNTRAINED_MODEL, task="classify")
        yolo.train(
            data=Path(temporary_directory, "data"),
            project=temporary_directory,
            epochs=epochs,
            imgsz=CROP_SIDE_PIXELS,
            **{"batch": 32, "nbs": 32, "optimizer": "AdamW", "lr0": 0.002, "warmup_epochs": 0},
            **{"auto_augment": None, "erasing": 0.1, "scale": 0.2},
            **{"val": False, "plots": False, "amp": False, "workers": 0},
        )
        return Path(yolo.export(format="onnx", imgsz=CROP_SIDE_PIXELS, simplify=False)).read_bytes()
