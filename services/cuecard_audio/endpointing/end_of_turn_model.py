"""A logistic regression on Whisper's encoder output, which tells a turn's end from a pause.

`training/end_of_turn` produces the weights, and docs/end-of-turn-model.md describes them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")
LANGUAGE = "en"
SAMPLES_PER_FRAME = 320
# Frame offsets from the end of the audio: the context, the last word, and the padding after it.
POOLING_SPANS = ((-100, -25), (-25, 0), (0, 25))
# Quantization moves a fingerprint by about 0.02, and base.en is 1.4 from base.
MAX_FINGERPRINT_DISTANCE = 0.2

type Vector = NDArray[np.float32]


def pool_features(frames: NDArray[np.floating], end_index: int) -> Vector:
    """Return the mean of the encoder's `frames` over each span, where audio ends at `end_index`."""
    spans = (
        frames[max(0, end_index + start) : max(1, end_index + stop)]
        for start, stop in POOLING_SPANS
    )
    return np.concatenate([span.mean(axis=0, dtype=np.float32) for span in spans])


@dataclass(frozen=True)
class EndOfTurnModel:
    """The weights for one Whisper encoder."""

    weights: Vector
    bias: Vector
    fingerprint: Vector
    """The encoder's features for a fixed signal, which identify it under any name or format."""

    def predict_probability(self, features: Vector) -> float:
        """Return the probability that the turn has ended."""
        return float(0.5 + 0.5 * np.tanh((features @ self.weights + self.bias[0]) / 2))


def find_model(fingerprint: Vector) -> EndOfTurnModel | None:
    """Return the bundled model that was trained on the encoder with `fingerprint`, if any."""
    for path in WEIGHTS_DIRECTORY.glob("*.safetensors"):
        model = EndOfTurnModel(**load_file(path))
        if model.fingerprint.shape == fingerprint.shape:
            distance = np.linalg.norm(fingerprint - model.fingerprint) / np.linalg.norm(fingerprint)
            if distance < MAX_FINGERPRINT_DISTANCE:
                return model
    return None
