"""Extracts the model's features at each pause of the training turns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuecard.media.pcm import Samples
from cuecard_audio.stt.whisper import WhisperSTT
from testkit.datasets.pauses import find_pauses
from testkit.datasets.turns import RecordedTurn, read_with_room_tone
from training.end_of_turn.augmentation import augment_speech


def load_examples(
    whisper: WhisperSTT,
    turn: RecordedTurn,
    variant: int,
    noises: Sequence[Samples],
    cache_directory: Path,
) -> NDArray[np.float32]:
    """Return a row for each pause: its length in seconds, then its features.

    Variant 0 has only room tone added, and each other variant is a different augmentation.
    """
    path = cache_directory / f"{turn.path.stem}-{variant}.npy"
    if not path.exists():
        samples, stretch = (
            augment_speech(turn.read_samples(), noises, np.random.default_rng([turn.seed, variant]))
            if variant
            else (read_with_room_tone(turn), 1)
        )
        rows = [
            [pause.seconds, *features]
            for pause in find_pauses(samples, turn.padded_speech_end_seconds * stretch)
            if (features := whisper.extract_features(pause.samples)) is not None
        ]
        np.save(path, np.array(rows, np.float32).reshape(-1, 1 + len(whisper.fingerprint)))
    return np.asarray(np.load(path))
