"""Downloads and converts models into a local cache.

A model gets its final name by an atomic rename, so an interruption leaves no partial model. A
cached model is used without any network request.
"""

import hashlib
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock
from huggingface_hub import snapshot_download

from cuecard.errors import ModelError
from cuecard.observability.logging import log

type ModelBuilder = Callable[[Path], None]

# Services that start together would otherwise draw their progress bars over each other.
_build_lock = threading.Lock()


def find_local_path(model: str) -> Path | None:
    """Return the file or directory that `model` names, or None if it is a hub name."""
    path = Path(model).expanduser()
    if path.exists():
        return path.absolute()  # Not resolved: files beside a symlink may be needed.
    if path.is_absolute() or model.startswith("."):
        raise ModelError(f"There is no model at {path}")
    return None


def get_cache_path(models_dir: Path, model: str) -> Path:
    cache_key = model
    if path := find_local_path(model):
        # Weights that are retrained in the same directory must be converted again.
        weight_files = sorted(path.glob("*.safetensors"))
        cache_key = f"{path}{[file.stat().st_mtime_ns for file in weight_files]}"
    slug = re.sub(r"[^\w.-]+", "-", Path(model).name)[:60]
    return models_dir.expanduser() / f"{slug}-{hashlib.sha256(cache_key.encode()).hexdigest()[:8]}"


def prepare_model(models_dir: Path, model: str, build: ModelBuilder) -> Path:
    """Return the cached model's path. On a cache miss, call `build` with a path to write to."""
    target = get_cache_path(models_dir, model)
    if target.exists():
        return target.resolve()
    hint = "Check its name and the network, or give the path of a local copy."
    with (
        _translate_errors(f"Cannot get the model '{model}'", hint),
        _build_lock,
        FileLock(f"{target}.lock"),
    ):
        if not target.exists():
            log.info("preparing model, once only", model=model)
            staging_directory = Path(f"{target}.partial")
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir()
            try:
                build(staging_directory / "model")
                (staging_directory / "model").replace(target)
            finally:
                shutil.rmtree(staging_directory)
    return target.resolve()


def download_snapshot(repository: str, patterns: list[str]) -> Path:
    return Path(snapshot_download(repository, allow_patterns=patterns))


def translate_load_errors(model: str) -> AbstractContextManager[None]:
    return _translate_errors(f"Cannot load the model '{model}'", "")


@contextmanager
def _translate_errors(prefix: str, hint: str) -> Iterator[None]:
    """Raise any hub, converter or runtime error as a `ModelError` that starts with `prefix`."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise ModelError(f"{prefix}: {cause}\n{hint}".strip()) from error
