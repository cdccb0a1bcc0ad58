"""Fits a linear head by ridge regression."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from cuecard_prompt.understanding.embedder import Vectors
from cuecard_prompt.understanding.safety_classifier import normalize_rows

L2_PENALTY = 0.4


def fit_head(
    features: Vectors, labels: Sequence[str], label_names: Sequence[str]
) -> tuple[dict[str, Vectors], Vectors]:
    """Return the head's tensors, and each row's outputs in leave-one-out cross-validation."""
    targets = np.eye(len(label_names))[[label_names.index(label) for label in labels]]
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    scale = deviation + 0.1 * deviation.mean()
    vectors = normalize_rows((features - mean) / scale)
    kernel = vectors @ vectors.T + 1  # The constant is the bias term.
    inverse = linalg.inv(kernel + L2_PENALTY * np.eye(len(kernel)), assume_a="pos")
    coefficients = inverse @ targets
    tensors = {
        "mean": mean,
        "scale": scale,
        "weights": vectors.T @ coefficients,
        "bias": coefficients.sum(axis=0),
    }
    return tensors, targets - coefficients / np.diag(inverse)[:, None]
