"""Converts a SmolLM2-style Transformers checkpoint to a quantized GGUF file, without PyTorch."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from cuecard.errors import ModelError
from cuecard.inference.safetensors_reader import SafetensorsReader

# Smaller models lose too much accuracy at four bits, and are fast enough at eight.
MIN_FOUR_BIT_HIDDEN_SIZE = 2048
SMOLLM_PRE_TOKENIZERS = ["Digits", "ByteLevel"]


def convert_llama(source: Path, target: Path) -> None:
    weights = SafetensorsReader(source, model_type="llama")
    config = weights.config
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    _write_hyperparameters(writer, config)
    _write_tokenizer(writer, source, config)

    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    is_large = config["hidden_size"] >= MIN_FOUR_BIT_HIDDEN_SIZE
    matrix_type = GGMLQuantizationType.Q4_0 if is_large else GGMLQuantizationType.Q8_0
    for name in track(
        weights.tensor_names, "Converting", console=Console(stderr=True), transient=True
    ):
        tensor = weights[name]
        if name.endswith("q_proj.weight"):
            tensor = _interleave_rotary_rows(tensor, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            tensor = _interleave_rotary_rows(tensor, config["num_key_value_heads"])
        tensor_type = matrix_type if ".layers." in name else GGMLQuantizationType.Q8_0
        if tensor.ndim == 1:
            tensor_type = GGMLQuantizationType.F32
        gguf_name = name_map.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ModelError(f"its tensor {name} has no GGUF equivalent")
        writer.add_tensor(gguf_name, gguf.quantize(tensor, tensor_type), raw_dtype=tensor_type)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _interleave_rotary_rows(matrix: NDArray[np.float32], head_count: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head; llama.cpp rotates adjacent rows."""
    return matrix.reshape(head_count, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def _write_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    if config.get("rope_scaling"):
        raise ModelError("it sets rope_scaling, which cannot be converted; use a GGUF build")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _write_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    pre_tokenizers = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if [pre_tokenizer["type"] for pre_tokenizer in pre_tokenizers] != SMOLLM_PRE_TOKENIZERS:
        raise ModelError("only SmolLM2's tokenizer can be converted; use a GGUF build")
    added_token_ids = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    token_ids = tokenizer["model"]["vocab"] | added_token_ids
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token in added_token_ids else gguf.TokenType.NORMAL
            for token in tokens
        ]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True, n_vocab=config["vocab_size"]).add_to_gguf(writer)
