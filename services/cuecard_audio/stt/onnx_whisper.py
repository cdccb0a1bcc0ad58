"""Runs Whisper's encoder and decoder on ONNX Runtime.

On a CPU, a decoder step takes a fraction of CTranslate2's time, a known prefix takes one step
instead of one for each token, and the caller can stop between steps.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cuecard.inference.onnx_session import create_onnx_session
from cuecard_audio.stt import onnx_graphs
from cuecard_audio.stt.ctranslate2_weights import Weights, read_weights

# The weights are in memory twice, so a model larger than whisper-small stays on CTranslate2.
MAX_MODEL_BYTES = 300_000_000
PROVIDERS = ["CPUExecutionProvider"]
MASKED_SCORE = -1e9
EMBEDDINGS = "decoder/embeddings/weight"
ENCODER_POSITIONS = "encoder/position_encodings/encodings"
DECODER_POSITIONS = "decoder/position_encodings/encodings"

type Tensor = NDArray[np.float32]


class OnnxWhisper:
    """Holds the inference sessions of one Whisper model."""

    def __init__(self, weights: Weights, thread_count: int) -> None:
        self._encoder = create_onnx_session(
            onnx_graphs.build_encoder(weights), thread_count, PROVIDERS
        )
        self._decoder = create_onnx_session(
            onnx_graphs.build_decoder(weights), thread_count, PROVIDERS
        )
        self._audio_names = onnx_graphs.list_cache_names(weights, "audio")
        self._past_names = onnx_graphs.list_cache_names(weights, "past")
        table_names = (EMBEDDINGS, ENCODER_POSITIONS, DECODER_POSITIONS)
        self._tables = {name: weights[name] for name in weights if name.startswith(table_names)}

    @classmethod
    def load(cls, model_path: Path, thread_count: int) -> Self | None:
        """Return None unless `model_path` is a small CTranslate2 model with int8 weights."""
        if model_path.stat().st_size > MAX_MODEL_BYTES:
            return None
        weights = read_weights(model_path)
        if weights is None or weights["decoder/projection/weight"].dtype != np.int8:
            return None
        return cls(weights, thread_count)

    def encode_features(self, features: Tensor) -> tuple[Tensor, TokenTree]:
        """Return the encoder's frames for a mel spectrogram, and an empty tree to decode them."""
        positions = self._read_rows(ENCODER_POSITIONS, slice(features.shape[1] // 2))
        frames, *audio_cache = self._encoder.run(
            None, {"features": features[None], "positions": positions}
        )
        return frames, TokenTree(self, audio_cache)

    def run_decoder(
        self, tokens: list[int], positions: list[int], mask: Tensor, caches: list[Tensor]
    ) -> list[Tensor]:
        embeddings = self._read_rows(EMBEDDINGS, tokens)
        embeddings += self._read_rows(DECODER_POSITIONS, positions)
        inputs = dict(zip(self._audio_names + self._past_names, caches, strict=True))
        inputs |= {"embeddings": embeddings[None], "mask": mask[None, None]}
        return list(self._decoder.run(None, inputs))

    def _read_rows(self, name: str, rows: slice | list[int]) -> Tensor:
        return onnx_graphs.dequantize_weight(self._tables, name, rows)


class TokenTree:
    """Holds the decoder's cache for one recording.

    All hypotheses share the cache, and a mask restricts each token to its own prefix, so beams are
    never copied or reordered.
    """

    def __init__(self, model: OnnxWhisper, audio_cache: list[Tensor]) -> None:
        self._model = model
        self._audio_cache = audio_cache
        self._token_cache = [tensor[:, :, :0] for tensor in audio_cache]
        self._cache_indexes: dict[tuple[int, ...], list[int]] = {(): []}

    def predict_next(self, sequences: Sequence[tuple[int, ...]]) -> Tensor:
        """Return the log probabilities of the token that follows each of `sequences`.

        A sequence without its last token must have been passed before it, in any call.
        """
        cached_count = self._token_cache[0].shape[2]
        mask = np.full((len(sequences), cached_count + len(sequences)), MASKED_SCORE, np.float32)
        for row, sequence in enumerate(sequences):
            indexes = [*self._cache_indexes[sequence[:-1]], cached_count + row]
            self._cache_indexes[sequence], mask[row, indexes] = indexes, 0
        log_probabilities, *self._token_cache = self._model.run_decoder(
            [sequence[-1] for sequence in sequences],
            [len(sequence) - 1 for sequence in sequences],
            mask,
            self._audio_cache + self._token_cache,
        )
        return np.asarray(log_probabilities[0])
