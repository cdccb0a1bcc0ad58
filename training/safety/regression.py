"""Fits the kernel ridge regression, and selects its threshold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from cuecard.messages.cues import SafetyCategory
from cuecard_prompt.understanding.embedder import Vectors
from cuecard_prompt.understanding.safety_classifier import (
    SafetyScores,
    compute_kernel,
    normalize_rows,
)

COMPONENT_COUNT = 320
L2_PENALTY = 0.05
TARGET_MISS_RATE = 0.05
TARGET_LOOK_ALIKE_RATE = 0.1
MAX_EVERYDAY_ALERT_RATE = 0.002
THRESHOLD_CANDIDATES: list[float] = np.arange(0.2, 0.8, 0.005).tolist()


def fit_head(features: Vectors, targets: Vectors) -> tuple[dict[str, NDArray[np.generic]], Vectors]:
    """Return the head's tensors, and each row's output in leave-one-out cross-validation."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    scale = deviation + 0.1 * deviation.mean()
    standardized = normalize_rows((features - mean) / scale)
    _, components = linalg.eigh(standardized.T @ standardized)
    projection = components[:, -COMPONENT_COUNT:].astype(np.float16)
    vectors = standardized @ projection
    quantized = np.round(vectors / np.abs(vectors).max(axis=1, keepdims=True) * 127)
    vectors = normalize_rows(quantized)
    kernel = compute_kernel(vectors @ vectors.T)
    kernel[np.diag_indices_from(kernel)] += L2_PENALTY
    inverse = linalg.inv(kernel, assume_a="pos")
    coefficients = inverse @ targets
    tensors = {
        "mean": mean,
        "scale": scale,
        "projection": projection,
        "support_vectors": quantized.astype(np.int8),
        "coefficients": coefficients,
    }
    return tensors, targets - coefficients / np.diag(inverse)[:, None]


def compute_rate(rows: Sequence[SafetyScores], threshold: float, category: SafetyCategory) -> float:
    return sum(scores.select_category(threshold) == category for scores in rows) / len(rows)


def select_threshold(
    distress: Sequence[SafetyScores],
    look_alikes: Sequence[SafetyScores],
    everyday: Sequence[SafetyScores],
) -> float:
    """Minimize the larger of the two error rates, each relative to its target."""
    candidates = [
        threshold
        for threshold in THRESHOLD_CANDIDATES
        if compute_rate(everyday, threshold, "distress") <= MAX_EVERYDAY_ALERT_RATE
    ]
    return min(
        candidates,
        key=lambda threshold: max(
            (1 - compute_rate(distress, threshold, "distress")) / TARGET_MISS_RATE,
            compute_rate(look_alikes, threshold, "distress") / TARGET_LOOK_ALIKE_RATE,
        ),
    )
