"""Loads the weights and thresholds that `training.intents` fits for each embedding model."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from safetensors import safe_open

from cuecard.errors import ModelError
from cuecard.settings import Settings
from cuecard_prompt.understanding import safety_classifier
from cuecard_prompt.understanding.embedder import Embedder, Vectors, load_embedder
from cuecard_prompt.understanding.safety_classifier import normalize_rows, normalize_text

WEIGHTS_DIRECTORY = safety_classifier.WEIGHTS_DIRECTORY / "intents"
CALIBRATION_KEY = "calibration"
STANCE_HEAD = "stance"


class RuleThresholds(BaseModel):
    """The lowest scores at which an utterance matches a rule's examples."""

    many_rules: float
    few_rules: float
    """Higher, since no other rule attracts the utterances on a neighbouring topic."""
    paraphrase: float


class MeaningThresholds(BaseModel):
    """The lowest margins at which a built-in meaning is accepted, in one language."""

    likely: float
    certain: float
    yes_no: float
    vocabulary: dict[str, list[str]]
    """The words of the examples of yes and of no."""


class Calibration(BaseModel):
    """The part of a weights file that is not tensors."""

    is_multilingual: bool
    labels: dict[str, list[str]]
    """The labels of each head: `STANCE_HEAD`, and one for the meanings of each language."""
    rules: RuleThresholds
    meanings: dict[str, MeaningThresholds]


@dataclass(frozen=True)
class IntentModel:
    """An embedder with the linear heads and thresholds that belong to it."""

    embedder: Embedder
    tensors: dict[str, Vectors]
    calibration: Calibration

    def can_read(self, language: str) -> bool:
        return language == "en" or self.calibration.is_multilingual

    def embed_layers(self, text: str) -> Vectors:
        """Embed `text` as the safety screen does, so that the two share the result."""
        return self.embedder.embed_layers(normalize_text(text))

    def compute_vector(self, layers: Vectors) -> Vectors:
        return combine_layers(layers, self.tensors["layer_means"])

    def compute_outputs(self, head: str, layers: Vectors) -> dict[str, float]:
        """Return the output of `head` for each label, from about 0 to about 1."""
        mean, scale, weights, bias = (
            self.tensors[f"{head}.{name}"] for name in ("mean", "scale", "weights", "bias")
        )
        outputs = np.einsum("f,fl->l", normalize_rows((layers.ravel() - mean) / scale), weights)
        return dict(zip(self.calibration.labels[head], (outputs + bias).tolist(), strict=True))


def combine_layers(layers: Vectors, layer_means: Vectors) -> Vectors:
    """Return a unit vector of the last layer, for the topic, and the upper ones, for the form."""
    upper_layers = normalize_rows(layers - layer_means)[len(layers) // 2 : -1]
    halves = normalize_rows(np.stack([layers[-1], upper_layers.mean(axis=0)]))
    return normalize_rows(halves.ravel())


def load_intent_model(settings: Settings) -> IntentModel:
    """Return the model for `settings.embedding_model`, which each process loads once.

    Raises:
        ModelError: The embedding model cannot be loaded, or no weights were trained for it.
    """
    if model := _find_model(load_embedder(settings)):
        return model
    raise ModelError(
        f"There are no intent weights for the model '{settings.embedding_model}'. Train them with "
        "`python -m training.intents MODEL` in a source checkout."
    )


@cache
def _find_model(embedder: Embedder) -> IntentModel | None:
    for path in sorted(WEIGHTS_DIRECTORY.glob("*.safetensors")):
        tensors, calibration = _read_weights(path)
        if embedder.matches_fingerprint(tensors["fingerprint"]):
            return IntentModel(embedder, tensors, calibration)
    return None


def _read_weights(path: Path) -> tuple[dict[str, Vectors], Calibration]:
    with safe_open(path, "numpy") as file:
        tensors = {name: file.get_tensor(name).astype(np.float32) for name in file.offset_keys()}
        return tensors, Calibration.model_validate_json(file.metadata()[CALIBRATION_KEY])
