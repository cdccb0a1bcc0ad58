"""Downloads and locates the vision models, and defines each embedder's thresholds."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from cuecard.errors import ModelError
from cuecard.inference import model_cache
from cuecard.settings import Settings

DETECTOR_REPOSITORY = "opencv/face_detection_yunet"
DETECTOR_FILE = "face_detection_yunet_2023mar.onnx"
DLIB_LANDMARKS_FILE = "shape_predictor_5_face_landmarks.dat"
SMALL_GALLERY_USER_COUNT = 20


@dataclass(frozen=True)
class EmbedderSpec:
    """An embedding model's files and thresholds. Thresholds are distances between embeddings."""

    name: str
    files: tuple[str, ...]
    verification_threshold: float
    """Applies when other evidence already suggests that two faces are the same."""
    reidentification_threshold: float
    """Applies to whether a face that has just appeared is the one that was seen a moment ago."""
    identification_threshold: float
    """Applies to identifying a face in a gallery of up to `SMALL_GALLERY_USER_COUNT` users."""
    threshold_step: float
    """Subtracted for each tenfold growth beyond that, since each user is a possible false match."""
    min_margin: float
    """How much nearer the nearest user must be than the second nearest."""

    def compute_threshold(self, user_count: int) -> float:
        return self.identification_threshold - self.threshold_step * math.log10(
            max(1, user_count / SMALL_GALLERY_USER_COUNT)
        )


# These thresholds are not measured, so they are conservative: identification needs a cosine
# similarity of 0.55, where the model's authors recommend 0.363.
SFACE = EmbedderSpec(
    "sface-2021dec",
    ("face_recognition_sface_2021dec.onnx",),
    verification_threshold=1.1,
    reidentification_threshold=0.95,
    identification_threshold=0.95,
    threshold_step=0.05,
    min_margin=0.08,
)
DLIB = EmbedderSpec(
    "dlib-resnet-v1",
    ("dlib_face_recognition_resnet_model_v1.dat", DLIB_LANDMARKS_FILE),
    verification_threshold=0.55,
    reidentification_threshold=0.45,
    identification_threshold=0.48,
    threshold_step=0.04,
    min_margin=0.07,
)


@dataclass(frozen=True)
class FaceModel:
    """A directory that holds the detector's files and those of `embedder`."""

    directory: Path
    embedder: EmbedderSpec


def fetch_face_model(settings: Settings) -> Path:
    """Return a directory with the detector's and an embedder's files, downloading if needed."""

    def build_model(target_directory: Path) -> None:
        file_names = [DETECTOR_FILE, *SFACE.files, *DLIB.files]
        files = list(model_cache.download_snapshot(settings.face_model, file_names).iterdir())
        if not any(file.name == DETECTOR_FILE for file in files):
            files.append(
                model_cache.download_snapshot(DETECTOR_REPOSITORY, [DETECTOR_FILE]) / DETECTOR_FILE
            )
        target_directory.mkdir()
        for file in files:
            (target_directory / file.name).symlink_to(file)
        find_face_model(target_directory)

    local_path = model_cache.find_local_path(settings.face_model)
    directory = local_path or model_cache.prepare_model(
        settings.models_dir, settings.face_model, build_model
    )
    return find_face_model(directory).directory


def is_face_model_on_disk(settings: Settings) -> bool:
    """Return whether `fetch_face_model` would need no download."""
    name = settings.face_model
    try:
        local_path = model_cache.find_local_path(name)
    except ModelError:
        return False
    return bool(local_path) or model_cache.get_cache_path(settings.models_dir, name).exists()


def find_face_model(directory: Path) -> FaceModel:
    for embedder in (SFACE, DLIB):
        if all((directory / file).is_file() for file in (DETECTOR_FILE, *embedder.files)):
            return FaceModel(directory, embedder)
    raise ModelError(
        f"{directory} needs {DETECTOR_FILE}, with either {SFACE.files[0]} or both of "
        f"{' and '.join(DLIB.files)}"
    )


def fetch_object_model(settings: Settings) -> Path:
    """Return the YOLO weights that `object_model` names: a path or `owner/repository/file.pt`."""
    assert settings.object_model
    repository, _, file = settings.object_model.rpartition("/")

    def build_model(target_directory: Path) -> None:
        # ultralytics depends on the file name, which the Hugging Face cache does not preserve.
        target_directory.mkdir()
        shutil.copy(model_cache.download_snapshot(repository, [file]) / file, target_directory)

    local_path = model_cache.find_local_path(settings.object_model)
    return (
        local_path
        or model_cache.prepare_model(settings.models_dir, settings.object_model, build_model) / file
    )
