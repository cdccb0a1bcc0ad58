"""Fetches and runs the sentence-embedding model."""

import hashlib
import re
import shutil
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from cachetools import LRUCache, cachedmethod
from numpy.typing import NDArray
from tokenizers import Tokenizer

from cuecard.errors import ModelError
from cuecard.inference import model_cache
from cuecard.inference.onnx_session import create_onnx_session
from cuecard.settings import Settings

MODEL_FILE = "onnx/model_quantized.onnx"
TOKENIZER_FILE = "tokenizer.json"
MAX_TOKEN_COUNT = 256
MAX_CACHED_TEXT_COUNT = 128
INNER_LAYER_OUTPUT = re.compile(r"/encoder/layer\.\d+/output/LayerNorm/Add_1_output_0")
REMEDY = (
    "Run `cuecard models pull`, or set CUECARD_EMBEDDING_MODEL to a directory that has "
    f"{MODEL_FILE} and {TOKENIZER_FILE}."
)
FINGERPRINT_TEXT = "which embedding model produced this vector"
MIN_FINGERPRINT_COSINE = 0.95

type Vectors = NDArray[np.float32]


class Embedder:
    """Maps text to vectors on one CPU thread. Any thread may call it."""

    def __init__(self, directory: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKEN_COUNT)
        model = _expose_inner_layers(onnx.load(directory / MODEL_FILE)).SerializeToString()
        self._session = create_onnx_session(model, 1, ["CPUExecutionProvider"])
        self._cache: LRUCache[bytes, Vectors] = LRUCache(MAX_CACHED_TEXT_COUNT)
        self._cache_lock = threading.Lock()
        self._input_names = [node.name for node in self._session.get_inputs()]

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each of `texts`, so that a dot product is a cosine."""
        vectors = np.stack([self.embed_layers(text)[-1] for text in texts])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def compute_fingerprint(self) -> Vectors:
        """Return a vector that identifies the model, for storing with the weights trained on it."""
        return np.asarray(self.embed_texts([FINGERPRINT_TEXT])[0])

    def matches_fingerprint(self, fingerprint: Vectors) -> bool:
        actual = self.compute_fingerprint()
        return actual.shape == fingerprint.shape and bool(
            actual @ fingerprint >= MIN_FINGERPRINT_COSINE
        )

    def embed_layers(self, text: str) -> Vectors:
        """Return each encoder layer's mean over the first `MAX_TOKEN_COUNT` tokens of `text`.

        The last layer mostly encodes the topic. The inner ones keep more of who does what to whom.
        """
        return self._run_model(text)

    # The safety screen and the intent matchers share a result. The key retains no transcript.
    @cachedmethod(
        lambda self: self._cache,
        key=lambda _, text: hashlib.sha256(text.encode(errors="replace")).digest(),
        lock=lambda self: self._cache_lock,
    )
    def _run_model(self, text: str) -> Vectors:
        # No batching: an int8 model scales by the whole batch, so rows would affect each other.
        encoding = self._tokenizer.encode(text.encode(errors="replace").decode())
        inputs = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        feed = {name: np.array([inputs[name]], np.int64) for name in self._input_names}
        return np.stack([output[0].mean(axis=0) for output in self._session.run(None, feed)])


def _expose_inner_layers(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give `model` one output for each encoder layer, in order, and return it."""
    names = [name for node in model.graph.node for name in node.output]
    names = [*filter(INNER_LAYER_OUTPUT.fullmatch, names), model.graph.output[0].name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def fetch_embedding_model(settings: Settings) -> Path:
    """Return a directory with `MODEL_FILE` and `TOKENIZER_FILE`, downloading them if needed."""
    name, file_names = settings.embedding_model, [MODEL_FILE, TOKENIZER_FILE]

    def build_model(target_directory: Path) -> None:
        snapshot = model_cache.download_snapshot(name, file_names)
        for file_name in file_names:
            (target_directory / file_name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(snapshot / file_name, target_directory / file_name)

    directory = model_cache.find_local_path(name) or model_cache.prepare_model(
        settings.models_dir, name, build_model
    )
    for file_name in file_names:
        if not (directory / file_name).is_file():
            raise ModelError(f"{directory} has no {file_name}")
    return directory


def load_embedder(settings: Settings) -> Embedder:
    """Return the embedder of `settings.embedding_model`, which each process loads once.

    Raises:
        ModelError: The model cannot be fetched or loaded. The message names the remedy.
    """
    try:
        directory = fetch_embedding_model(settings)
        with model_cache.translate_load_errors(settings.embedding_model):
            return _load_directory(directory)
    except ModelError as error:
        raise ModelError(
            f"{error}\nThe safety screen needs the embedding model. {REMEDY}"
        ) from error


@cache
def _load_directory(directory: Path) -> Embedder:
    return Embedder(directory)
