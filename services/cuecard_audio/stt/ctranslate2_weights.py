"""Reads the weights in a CTranslate2 model file, which CTranslate2 itself does not expose."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 6
DTYPES_BY_ID = {0: np.float32, 1: np.int8, 2: np.int16, 3: np.int32, 4: np.float16}

type Weights = dict[str, NDArray[Any]]


def read_weights(path: Path) -> Weights | None:
    """Return the arrays by name, or None if the format version or a data type is unsupported."""
    weights: Weights = {}
    with path.open("rb") as file:
        if _read_integer(file) != FORMAT_VERSION:
            return None
        _read_string(file)  # The specification's name.
        _read_integer(file)  # Its revision.
        for _ in range(_read_integer(file)):
            name = _read_string(file)
            shape = [_read_integer(file) for _ in range(_read_integer(file, "B"))]
            if (dtype := DTYPES_BY_ID.get(_read_integer(file, "B"))) is None:
                return None
            weights[name] = np.frombuffer(file.read(_read_integer(file)), dtype).reshape(shape)
        for _ in range(_read_integer(file)):
            alias, name = _read_string(file), _read_string(file)
            weights[alias] = weights[name]
            if f"{name}_scale" in weights:
                weights[f"{alias}_scale"] = weights[f"{name}_scale"]
    return weights


def _read_integer(file: BinaryIO, format_code: str = "I") -> int:
    return int(struct.unpack(format_code, file.read(struct.calcsize(format_code)))[0])


def _read_string(file: BinaryIO) -> str:
    return file.read(_read_integer(file, "H"))[:-1].decode()
