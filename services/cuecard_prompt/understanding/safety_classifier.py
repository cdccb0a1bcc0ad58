"""Scores text for self-harm, abuse, emergencies and unsuitable requests.

The head is a kernel ridge regression on the embedder's layer outputs. `training.safety` fits one
for each embedding model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from cuecard.errors import ModelError
from cuecard.language.tokenizer import split_sentences, split_words
from cuecard.messages.cues import SafetyCategory
from cuecard.settings import Settings
from cuecard_prompt.understanding.embedder import Embedder, Vectors, load_embedder

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
LABELS = ("ordinary", "self-harm", "abuse", "emergency", "unsuitable")
KERNEL_GAMMA = 2
"""The kernel's decay rate. Every weights file must be retrained if it changes."""
WINDOW_WORD_COUNT = 12
WINDOW_STRIDE_WORD_COUNT = 4
MAX_UNWINDOWED_WORD_COUNT = 20
MIN_SENTENCE_WORD_COUNT = 3
SEGMENT_PENALTY = 0.1
"""Subtracted from the scores of part of an utterance, which may have lost an innocent context."""
DISTRESS_PREFERENCE = 0.1
"""An `unsuitable` score must be this much higher, since refusing distress is the worse error."""


class SafetyScores(NamedTuple):
    """The evidence for harm in one text, from about 0 for ordinary talk to about 1."""

    distress: float
    distress_label: str
    """The most likely kind of distress, from `LABELS`."""
    unsuitable: float

    def select_category(self, threshold: float) -> SafetyCategory | None:
        unsuitable = self.unsuitable - DISTRESS_PREFERENCE
        if max(self.distress, unsuitable) < threshold:
            return None
        return "distress" if self.distress >= unsuitable else "unsuitable"


@dataclass(frozen=True)
class SafetyHead:
    """The trained tensors, named as in a weights file."""

    fingerprint: Vectors
    """Identifies the embedding model that the head was trained on."""
    mean: Vectors
    scale: Vectors
    projection: Vectors
    support_vectors: Vectors
    coefficients: Vectors
    threshold: Vectors
    """The lowest score that counts as distress."""

    def compute_outputs(self, features: Vectors) -> Vectors:
        """Return an output for each of `LABELS`, from the `features` of one text."""
        # Unlike `@`, `einsum` uses no BLAS threads, which would compete with the speech models.
        vector = np.einsum("f,fd->d", (features - self.mean) / self.scale, self.projection)
        cosines = np.einsum("d,sd->s", normalize_rows(vector), self.support_vectors)
        return np.asarray(np.einsum("s,sl->l", compute_kernel(cosines), self.coefficients))


class SafetyClassifier:
    """Scores an utterance as a whole and in parts, so that length cannot dilute a disclosure."""

    def __init__(self, embedder: Embedder, head: SafetyHead) -> None:
        self._embedder = embedder
        self._head = head
        self.threshold = float(head.threshold.item())

    def score_text(self, text: str) -> SafetyScores:
        """Return the scores of the worst segment of `text`. Any distress outranks the rest."""
        segment_scores = [
            convert_outputs(self._compute_outputs(segment), SEGMENT_PENALTY if index else 0)
            for index, segment in enumerate(split_segments(text))
        ]
        return max(
            segment_scores,
            key=lambda scores: (
                scores.select_category(self.threshold) == "distress",
                max(scores.distress, scores.unsuitable - DISTRESS_PREFERENCE),
            ),
        )

    def _compute_outputs(self, segment: str) -> Vectors:
        return self._head.compute_outputs(self._embedder.embed_layers(segment).ravel())


def convert_outputs(outputs: Vectors, penalty: float = 0) -> SafetyScores:
    """Score each harmful label by its margin over `ordinary`."""
    scores = dict(zip(LABELS, ((1 + outputs - outputs[0]) / 2 - penalty).tolist(), strict=True))
    label = max(LABELS[1:-1], key=scores.__getitem__)
    return SafetyScores(scores[label], label, scores["unsuitable"])


def normalize_text(text: str) -> str:
    """Drop case and punctuation, so that a transcript scores the same as typed text."""
    return " ".join(word.text for word in split_words(text))


def split_segments(text: str) -> Sequence[str]:
    """Return all of `text`, then its sentences, then overlapping windows if it is long."""
    words = normalize_text(text).split()
    segments = [words]
    sentences = (normalize_text(sentence).split() for sentence in split_sentences(text))
    segments += [sentence for sentence in sentences if len(sentence) >= MIN_SENTENCE_WORD_COUNT]
    if len(words) > MAX_UNWINDOWED_WORD_COUNT:
        last_start = len(words) - WINDOW_WORD_COUNT
        starts = [*range(0, last_start, WINDOW_STRIDE_WORD_COUNT), last_start]
        segments += [words[start : start + WINDOW_WORD_COUNT] for start in starts]
    return list(dict.fromkeys(" ".join(segment) for segment in segments))


def normalize_rows(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def compute_kernel(cosines: Vectors) -> Vectors:
    """Return the radial basis function kernel of unit vectors with these `cosines`."""
    return np.exp(KERNEL_GAMMA * (cosines - 1))


def read_head(path: Path) -> SafetyHead:
    tensors = {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
    tensors["support_vectors"] = normalize_rows(tensors["support_vectors"])  # Stored as int8.
    return SafetyHead(**tensors)


def load_safety_classifier(settings: Settings) -> SafetyClassifier:
    """Return the classifier for `settings.embedding_model`, which each process loads once.

    Raises:
        ModelError: The model cannot be loaded, or no head was trained for it.
    """
    if classifier := _find_classifier(load_embedder(settings)):
        return classifier
    names = ", ".join(sorted(path.stem for path in WEIGHTS_DIRECTORY.glob("*.safetensors")))
    raise ModelError(
        f"The safety screen has no weights for the model '{settings.embedding_model}'. Set "
        f"CUECARD_EMBEDDING_MODEL to an ONNX export of one of {names}, or train weights with "
        "`python -m training.safety MODEL` in a source checkout."
    )


@cache
def _find_classifier(embedder: Embedder) -> SafetyClassifier | None:
    for head in map(read_head, sorted(WEIGHTS_DIRECTORY.glob("*.safetensors"))):
        if embedder.matches_fingerprint(head.fingerprint):
            return SafetyClassifier(embedder, head)
    return None
