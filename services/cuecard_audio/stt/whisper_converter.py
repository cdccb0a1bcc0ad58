"""Converts a Transformers Whisper checkpoint to CTranslate2's format, without PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from cuecard.inference.safetensors_reader import SafetensorsReader


def convert_whisper(source: Path, target: Path) -> None:
    weights = SafetensorsReader(source, model_type="whisper")
    config = weights.config
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _load_stack(spec.encoder, weights, "model.encoder")
    _load_layer(spec.encoder.conv1, weights, "model.encoder.conv1")
    _load_layer(spec.encoder.conv2, weights, "model.encoder.conv2")
    _load_stack(spec.decoder, weights, "model.decoder")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]

    generation_config = json.loads((source / "generation_config.json").read_bytes())
    spec.config.suppress_ids = generation_config["suppress_tokens"]
    spec.config.suppress_ids_begin = generation_config["begin_suppress_tokens"]
    spec.config.alignment_heads = generation_config.get(
        "alignment_heads", [[0, 0]]
    )  # Any head works.
    spec.config.lang_ids = sorted(generation_config.get("lang_to_id", {}).values())
    spec.register_vocabulary(_read_vocabulary(source, config["vocab_size"]))

    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir()
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)


def _read_vocabulary(source: Path, size: int) -> list[str]:
    token_ids = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    # Older tokenizers leave out the timestamp tokens, which come last.
    return tokens + [f"<|{step * 0.02:.2f}|>" for step in range(size - len(tokens))]


def _load_stack(stack: Any, weights: SafetensorsReader, name: str) -> None:
    stack.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
    _load_layer_norm(stack.layer_norm, weights, f"{name}.layer_norm")
    for index, layer in enumerate(stack.layer):
        prefix = f"{name}.layers.{index}"
        _load_attention(layer.self_attention, weights, f"{prefix}.self_attn", ["qkv"])
        if hasattr(layer, "attention"):
            _load_attention(layer.attention, weights, f"{prefix}.encoder_attn", ["q", "kv"])
        _load_layer_norm(layer.ffn.layer_norm, weights, f"{prefix}.final_layer_norm")
        _load_layer(layer.ffn.linear_0, weights, f"{prefix}.fc1")
        _load_layer(layer.ffn.linear_1, weights, f"{prefix}.fc2")


def _load_attention(
    attention: Any, weights: SafetensorsReader, name: str, fused_projections: list[str]
) -> None:
    """Load an attention layer. CTranslate2 holds each of `fused_projections` as one matrix."""
    biases = {part: weights[f"{name}.{part}_proj.bias"] for part in "qv"}
    biases["k"] = np.zeros_like(biases["q"])  # Whisper's keys have no bias.
    for linear, parts in zip(attention.linear[:-1], fused_projections, strict=True):
        linear.weight = np.concatenate([weights[f"{name}.{part}_proj.weight"] for part in parts])
        linear.bias = np.concatenate([biases[part] for part in parts])
    _load_layer(attention.linear[-1], weights, f"{name}.out_proj")
    _load_layer_norm(attention.layer_norm, weights, f"{name}_layer_norm")


def _load_layer(layer: Any, weights: SafetensorsReader, name: str) -> None:
    layer.weight, layer.bias = weights[f"{name}.weight"], weights[f"{name}.bias"]


def _load_layer_norm(norm: Any, weights: SafetensorsReader, name: str) -> None:
    norm.gamma, norm.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
