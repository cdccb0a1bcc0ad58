"""Runs Silero voice activity detection (VAD) on the preprocessed microphone stream."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
from faster_whisper.utils import get_assets_path

from cuecard.media.pcm import Samples, decode_pcm16
from cuecard.messages.audio_input import MicrophoneAudio
from cuecard_audio.preprocessing.audio_processor import (
    DENOISED_ROW,
    ECHO_CANCELED_ROW,
    HAS_ECHO_ROW,
    ROW_COUNT,
    AudioProcessor,
)
from cuecard_audio.preprocessing.echo_reference import EchoReference
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE, Resampler

WINDOW_SAMPLES = 512
WINDOW_SECONDS = WINDOW_SAMPLES / SAMPLE_RATE
CONTEXT_SAMPLES = 64
# A window that contains echo has one of these values as its near-end confidence.
CONVERGED_ECHO_CONFIDENCE = 0.67
UNCONVERGED_ECHO_CONFIDENCE = 0.4


@dataclass(frozen=True, slots=True)
class VADWindow:
    """A window is 32 ms of echo-canceled audio with its VAD result."""

    samples: Samples
    speech_probability: float
    rms: float
    received_at: float
    """The frame that completed this window arrived at this time."""
    lag_seconds: float
    """The duration of later audio that had already arrived by `received_at`."""
    near_end_confidence: float = 1
    """The confidence is below 1 if a voice in the window could be the agent's echo."""
    overlaps_agent_speech: bool = False
    is_reply_ending: bool = False


def load_silero() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(Path(get_assets_path()) / "silero_vad_v6.onnx", options)


class VoiceActivityDetector:
    """Holds one session's VAD state. The Silero model is shared between sessions."""

    def __init__(self, silero: onnxruntime.InferenceSession) -> None:
        self._silero = silero
        self._lstm_state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._resampler = Resampler()
        self._pending = np.zeros((ROW_COUNT, CONTEXT_SAMPLES), np.float32)
        self._buffered_sample_count = 0
        self.echo_reference = EchoReference()

    @cached_property
    def _processor(self) -> AudioProcessor:
        """The processor is created lazily, because it is large and text sessions never use it."""
        return AudioProcessor()

    def process_frame(self, frame: MicrophoneAudio) -> list[VADWindow]:
        near_end = self._resampler.resample(decode_pcm16(frame.pcm), frame.sample_rate)
        far_end = self.echo_reference.read_aligned_samples(len(near_end), frame.received_at)
        processed = self._processor.process_audio(near_end, far_end, is_quiet=frame.is_quiet)
        pending = np.concatenate([self._pending, processed], axis=1)
        sample_count = (pending.shape[1] - CONTEXT_SAMPLES) // WINDOW_SAMPLES * WINDOW_SAMPLES
        self._pending = pending[:, sample_count:]
        self._buffered_sample_count += len(near_end) - sample_count
        if not sample_count:
            return []
        return self._build_windows(pending[:, : CONTEXT_SAMPLES + sample_count], frame)

    def _build_windows(self, pending: Samples, frame: MicrophoneAudio) -> list[VADWindow]:
        rows = pending[:, CONTEXT_SAMPLES:].reshape(ROW_COUNT, -1, WINDOW_SAMPLES)
        window_count, denoised = rows.shape[1], rows[DENOISED_ROW]
        probabilities = (
            [0.0] * window_count
            if frame.is_quiet
            else self._predict_speech(pending[DENOISED_ROW], window_count)
        )
        rms = np.sqrt(np.einsum("ws,ws->w", denoised, denoised) / WINDOW_SAMPLES).tolist()
        echo_counts, only_echo_counts = rows[HAS_ECHO_ROW:].sum(axis=2).tolist()
        audio, is_converged = rows[ECHO_CANCELED_ROW].copy(), self._processor.is_converged
        echo_confidence = CONVERGED_ECHO_CONFIDENCE if is_converged else UNCONVERGED_ECHO_CONFIDENCE
        return [
            VADWindow(
                audio[index],
                0 if only_echo_counts[index] > WINDOW_SAMPLES / 2 else probabilities[index],
                rms[index],
                frame.received_at,
                (self._buffered_sample_count + (window_count - 1 - index) * WINDOW_SAMPLES)
                / SAMPLE_RATE,
                near_end_confidence=echo_confidence if echo_counts[index] else 1,
                overlaps_agent_speech=self.echo_reference.is_agent_speaking,
                is_reply_ending=self.echo_reference.is_reply_ending,
            )
            for index in range(window_count)
        ]

    def _predict_speech(self, samples: Samples, window_count: int) -> list[float]:
        """Return each window's speech probability. The model reads its batch as a sequence."""
        starts = range(0, window_count * WINDOW_SAMPLES, WINDOW_SAMPLES)
        windows = np.array(
            [samples[start : start + CONTEXT_SAMPLES + WINDOW_SAMPLES] for start in starts]
        )
        probabilities, self._lstm_state["h"], self._lstm_state["c"] = self._silero.run(
            None, {"input": windows, **self._lstm_state}
        )
        return list(map(float, probabilities.ravel()))
