"""Trains the end-of-turn model for one Whisper model, and writes its weights into the package."""

import argparse
import sys
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors.numpy import save

from cuecard.settings import Settings
from cuecard_audio.endpointing.end_of_turn_model import WEIGHTS_DIRECTORY
from cuecard_audio.service import load_whisper
from testkit.datasets.speech import MISSING_DATA_MESSAGE, get_data_directory
from testkit.datasets.turns import load_turns, read_samples
from training.end_of_turn.features import load_examples
from training.end_of_turn.regression import MIN_SCORED_PAUSE_SECONDS, compute_auc, fit_regression

FOLD_COUNT = 5
L2_PENALTY_PER_VARIANT = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A hub name, such as openai/whisper-base")
    parser.add_argument("--variants", type=int, default=3, help="Versions of each recording")
    parser.add_argument("--cache", type=Path, default=user_cache_path("cuecard") / "end-of-turn")
    options = parser.parse_args()
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    whisper, name = load_whisper(Settings(stt_model=options.model)), Path(options.model).name
    (cache_directory := options.cache / name).mkdir(parents=True, exist_ok=True)
    noises = [read_samples(path) for path in sorted(data_directory.glob("echo/noise/*.wav"))]
    turns = [turn for turn in load_turns(data_directory) if not turn.is_held_out]
    speakers = sorted({turn.speaker for turn in turns})

    rows, row_folds = [], []
    for variant in range(options.variants):
        for turn in turns:
            rows.append(examples := load_examples(whisper, turn, variant, noises, cache_directory))
            row_folds += [speakers.index(turn.speaker) % FOLD_COUNT] * len(examples)
    table, folds = np.concatenate(rows, dtype=np.float64), np.array(row_folds)
    pause_seconds, features = table[:, 0], table[:, 1:]
    is_end, l2_penalty = np.isinf(pause_seconds), L2_PENALTY_PER_VARIANT * options.variants

    logits = np.zeros(len(table))
    for fold in range(FOLD_COUNT):
        weights, bias = fit_regression(features[folds != fold], is_end[folds != fold], l2_penalty)
        logits[folds == fold] = features[folds == fold] @ weights + bias
    is_scored = pause_seconds > MIN_SCORED_PAUSE_SECONDS
    auc = compute_auc(logits[is_scored], is_end[is_scored])
    print(f"{len(table)} pauses; AUC {auc:.3f} in cross-validation by speaker")

    weights, bias = fit_regression(features, is_end, l2_penalty)
    tensors = {"weights": weights, "bias": [bias], "fingerprint": whisper.fingerprint}
    data = save({key: np.array(value, np.float32) for key, value in tensors.items()})
    (WEIGHTS_DIRECTORY / f"{name}.safetensors").write_bytes(data)


if __name__ == "__main__":
    main()
