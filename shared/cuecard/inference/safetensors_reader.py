"""Reads a Transformers checkpoint one tensor at a time, so conversion needs little memory."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - registers bfloat16 with NumPy
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from cuecard.errors import ModelError


class SafetensorsReader:
    """A read-only mapping from tensor names to float32 arrays, which loads on access."""

    def __init__(self, directory: Path, model_type: str) -> None:
        self.config: dict[str, Any] = json.loads((directory / "config.json").read_bytes())
        if (actual_type := self.config.get("model_type")) != model_type:
            raise ModelError(
                f"it is a '{actual_type}' model, and only '{model_type}' can be converted"
            )
        self._files_by_tensor = {
            name: file
            for file in directory.glob("*.safetensors")
            for name in safe_open(file, "numpy").keys()  # noqa: SIM118 - not a dict
        }
        if not self._files_by_tensor:
            raise ModelError("it has no .safetensors file")

    def __contains__(self, name: str) -> bool:
        return name in self._files_by_tensor

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return np.asarray(
            safe_open(self._files_by_tensor[name], "numpy").get_tensor(name), np.float32
        )

    @property
    def tensor_names(self) -> list[str]:
        return sorted(self._files_by_tensor)
