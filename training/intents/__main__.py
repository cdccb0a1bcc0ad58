"""Trains the intent heads for one embedding model, and writes their weights into the package."""

import argparse
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from cuecard.language.locale import SUPPORTED_LANGUAGES
from cuecard.settings import Settings
from cuecard_prompt.understanding import intent_model
from cuecard_prompt.understanding.embedder import Vectors, load_embedder
from cuecard_prompt.understanding.meaning_classifier import OTHER_LABEL, select_label
from cuecard_prompt.understanding.safety_classifier import normalize_text
from testkit.datasets.queries import load_intent_domains
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from training.intents import calibration, regression
from training.intents.examples import Example, generate_stance_examples, load_meaning_examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A hub name, such as Xenova/all-MiniLM-L6-v2, or a directory")
    parser.add_argument("--multilingual", action="store_true", help="It reads other languages")
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    embedder = load_embedder(Settings(embedding_model=options.model))
    domains, out_of_scope = load_intent_domains(data_directory, is_held_out=False)

    @cache
    def embed_layers(text: str) -> Vectors:
        return embedder.embed_layers(normalize_text(text))

    queries = [query for intents in domains for intent in intents for query in intent.queries]
    layer_means = np.mean([embed_layers(query) for query in [*queries, *out_of_scope]], axis=0)

    def embed_texts(texts: Sequence[str]) -> Vectors:
        return np.stack(
            [intent_model.combine_layers(embed_layers(text), layer_means) for text in texts]
        )

    examples_by_head = {
        language: load_meaning_examples(language) for language in SUPPORTED_LANGUAGES
    }
    examples_by_head[intent_model.STANCE_HEAD] = [
        *generate_stance_examples(),
        *(Example(query, "direct") for query in out_of_scope),
    ]
    tensors = {
        "layer_means": layer_means,
        "fingerprint": embedder.compute_fingerprint(),
    }
    labels_by_head, meaning_thresholds = {}, {}
    for head, examples in examples_by_head.items():
        labels = [example.label for example in examples]
        label_names = labels_by_head[head] = sorted(set(labels))
        features = np.stack([embed_layers(example.text).ravel() for example in examples])
        head_tensors, outputs = regression.fit_head(features, labels, label_names)
        tensors |= {f"{head}.{name}": tensor for name, tensor in head_tensors.items()}
        if OTHER_LABEL in label_names:
            predictions = [
                select_label(dict(zip(label_names, row, strict=True))) for row in outputs.tolist()
            ]
            meaning_thresholds[head] = calibration.select_meaning_thresholds(examples, predictions)
    result = intent_model.Calibration(
        is_multilingual=options.multilingual,
        labels=labels_by_head,
        rules=calibration.select_rule_thresholds(embed_texts, domains, out_of_scope),
        meanings=meaning_thresholds,
    )
    print(result.model_dump_json(exclude={"labels": True, "meanings": {"__all__": {"vocabulary"}}}))
    data = save(
        {name: np.ascontiguousarray(tensor, np.float16) for name, tensor in tensors.items()},
        {intent_model.CALIBRATION_KEY: result.model_dump_json()},
    )
    (intent_model.WEIGHTS_DIRECTORY / f"{Path(options.model).name}.safetensors").write_bytes(data)


if __name__ == "__main__":
    main()
