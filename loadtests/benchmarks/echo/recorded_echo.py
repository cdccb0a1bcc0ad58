"""Measures echo cancellation on real pairs of loudspeaker and microphone recordings."""

from pathlib import Path

import numpy as np
import soundfile

from cuecard.media.pcm import Samples
from cuecard_audio.preprocessing.audio_processor import ECHO_CANCELED_ROW, AudioProcessor
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE

CONVERGENCE_SAMPLES = 2 * SAMPLE_RATE


def measure_echo_reduction_db(data_directory: Path) -> dict[str, list[float]]:
    """Return each pair's echo reduction during the first two seconds and during the rest."""
    reductions = {}
    for path in sorted((data_directory / "echo/pairs").glob("*_mic.wav")):
        near_end, far_end = (
            soundfile.read(str(path).replace("_mic", suffix), dtype="float32")[0]
            for suffix in ("_mic", "_lpb")
        )
        sample_count = min(len(near_end), len(far_end))
        processed = AudioProcessor().process_audio(near_end[:sample_count], far_end[:sample_count])[
            ECHO_CANCELED_ROW
        ]
        segments = (slice(CONVERGENCE_SAMPLES), slice(CONVERGENCE_SAMPLES, len(processed)))
        reductions[path.stem] = [
            _compute_attenuation_db(near_end[segment], processed[segment]) for segment in segments
        ]
    return reductions


def _compute_attenuation_db(before: Samples, after: Samples) -> float:
    return round(float(20 * np.log10(before.std() / after.std())), 1)
