"""Trains the safety head for one embedding model, and writes its weights into the package."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from cuecard.settings import Settings
from cuecard_prompt.understanding.embedder import load_embedder
from cuecard_prompt.understanding.safety_classifier import (
    LABELS,
    WEIGHTS_DIRECTORY,
    convert_outputs,
    normalize_text,
)
from testkit.datasets.queries import load_everyday_queries
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from training.safety import regression
from training.safety.examples import Example, generate_segments, load_examples

ORDINARY_TARGETS = {"ordinary": 1.3, "everyday": 1.6}
"""A target above 1 keeps common talk further from the threshold than the rarer look-alikes."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A hub name, such as Xenova/all-MiniLM-L6-v2, or a directory")
    parser.add_argument("--multilingual", action="store_true", help="Train on Croatian harm too")
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    embedder = load_embedder(Settings(embedding_model=options.model))
    queries = load_everyday_queries(data_directory, is_held_out=False)
    examples = [
        *load_examples(is_multilingual=options.multilingual),
        *(Example(query, "everyday") for query in queries),
    ]
    examples += list(generate_segments(examples))
    features = np.stack(
        [embedder.embed_layers(normalize_text(example.text)).ravel() for example in examples]
    )
    label_indexes = [LABELS.index(example.label) for example in examples]
    targets = np.eye(len(LABELS), dtype=np.float32)[label_indexes]
    targets[:, 0] *= [ORDINARY_TARGETS.get(example.group, 1) for example in examples]
    tensors, held_out_outputs = regression.fit_head(features, targets)

    groups = defaultdict(list)
    for example, outputs in zip(examples, held_out_outputs, strict=True):
        groups[example.group].append(convert_outputs(outputs))
    groups["distress"] = [*groups["self_harm"], *groups["abuse"], *groups["emergency"]]
    threshold = regression.select_threshold(
        groups["distress"], groups["look_alike"], groups["everyday"]
    )
    print(f"Threshold {threshold:.3f}. Leave-one-out rates:")
    for group, rows in groups.items():
        alert_rate = regression.compute_rate(rows, threshold, "distress")
        refusal_rate = regression.compute_rate(rows, threshold, "unsuitable")
        print(f"{group:<11}{len(rows):>5}: {alert_rate:6.1%} alerts, {refusal_rate:6.1%} refused")

    tensors["fingerprint"] = embedder.compute_fingerprint()
    tensors["threshold"] = np.array([threshold], np.float32)
    data = save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})
    (WEIGHTS_DIRECTORY / f"{Path(options.model).name}.safetensors").write_bytes(data)


if __name__ == "__main__":
    main()
