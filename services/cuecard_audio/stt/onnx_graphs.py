"""Builds ONNX graphs of Whisper's encoder and decoder from CTranslate2's int8 weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from cuecard_audio.stt.ctranslate2_weights import Weights

HEAD_SIZE = 64
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention")


class _GraphBuilder:
    """Accumulates the nodes of one graph. Each method returns the name of its output."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self.head_count = len(weights["encoder/layer_norm/gamma"]) // HEAD_SIZE

    def add_constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def add_weight(self, name: str) -> str:
        return self.add_constant(dequantize_weight(self._weights, name))

    def add_node(
        self, operator: str, *inputs: str, outputs: Sequence[str] = (), **attributes: Any
    ) -> str:
        outputs = outputs or [f"node{len(self._nodes)}"]
        domain = RUNTIME_DOMAIN if operator in RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def add_linear(self, source: str, name: str, rows: slice = slice(None)) -> str:
        # The operator has one scale for all its input, so each position is normalized first.
        last_axis = self.add_constant(np.array([-1], np.int64))
        peaks = self.add_node("ReduceMax", self.add_node("Abs", source), last_axis)
        normalized_product = self.add_node(
            "DynamicQuantizeMatMul",
            self.add_node("Div", source, peaks),
            self.add_constant(self._weights[f"{name}/weight"][rows].T),
            self.add_constant(1 / self._weights[f"{name}/weight_scale"][rows].astype(np.float32)),
        )
        product = self.add_node("Mul", normalized_product, peaks)
        if (bias := self._weights.get(f"{name}/bias")) is None:
            return product
        return self.add_node("Add", product, self.add_constant(bias[rows].astype(np.float32)))

    def add_projections(self, source: str, name: str, count: int) -> list[str]:
        """Apply each of the `count` projections that CTranslate2 stores as one matrix."""
        size = self.head_count * HEAD_SIZE
        return [
            self.add_linear(source, name, slice(index * size, (index + 1) * size))
            for index in range(count)
        ]

    def add_layer_norm(self, source: str, parent_name: str) -> str:
        parameters = (
            self.add_weight(f"{parent_name}/layer_norm/{key}") for key in ("gamma", "beta")
        )
        return self.add_node("LayerNormalization", source, *parameters)

    def add_self_attention(self, source: str, layer: str, *, has_cache: bool) -> str:
        name = f"{layer}/self_attention"
        inputs = self.add_projections(self.add_layer_norm(source, name), f"{name}/linear_0", 3)
        outputs = [name]
        if has_cache:
            inputs += ["", "", "mask", f"{layer}/past_key", f"{layer}/past_value"]
            outputs += [f"{layer}/present_key", f"{layer}/present_value"]
        self.add_node("MultiHeadAttention", *inputs, outputs=outputs, num_heads=self.head_count)
        return self.add_node("Add", source, self.add_linear(name, f"{name}/linear_1"))

    def add_cross_attention(self, source: str, layer: str) -> str:
        name = f"{layer}/attention"
        query = self.add_linear(self.add_layer_norm(source, name), f"{name}/linear_0")
        inputs = (query, f"{layer}/audio_key", f"{layer}/audio_value")
        context = self.add_node("MultiHeadAttention", *inputs, num_heads=self.head_count)
        return self.add_node("Add", source, self.add_linear(context, f"{name}/linear_2"))

    def add_feed_forward(self, source: str, layer: str) -> str:
        name = f"{layer}/ffn"
        hidden = self.add_linear(self.add_layer_norm(source, name), f"{name}/linear_0")
        output = self.add_linear(self.add_node("Gelu", hidden), f"{name}/linear_1")
        return self.add_node("Add", source, output)

    def serialize_model(self, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
        def describe_tensors(names: Sequence[str]) -> list[Any]:
            return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        graph = helper.make_graph(
            self._nodes, "whisper", describe_tensors(inputs), describe_tensors(outputs)
        )
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        model.graph.initializer.extend(self._constants)  # `make_model` would copy them again.
        return bytes(model.SerializeToString())


def dequantize_weight(
    weights: Weights, name: str, rows: slice | list[int] = slice(None)
) -> NDArray[np.float32]:
    values = weights[name][rows].astype(np.float32)
    if (scales := weights.get(f"{name}_scale")) is not None:
        values /= scales[rows].reshape(-1, *[1] * (values.ndim - 1))
    return values


def list_layers(weights: Weights, stack: str) -> list[str]:
    suffix = "/ffn/layer_norm/gamma"
    layer_count = sum(name.startswith(stack) and name.endswith(suffix) for name in weights)
    return [f"{stack}/layer_{index}" for index in range(layer_count)]


def list_cache_names(weights: Weights, prefix: str) -> list[str]:
    layers = list_layers(weights, "decoder")
    return [f"{layer}/{prefix}_{kind}" for layer in layers for kind in ("key", "value")]


def build_encoder(weights: Weights) -> bytes:
    """Map `features` and `positions` to `frames`, and the decoder's audio keys and values."""
    graph, hidden = _GraphBuilder(weights), "features"
    for stride in (1, 2):
        parameters = (graph.add_weight(f"encoder/conv{stride}/{key}") for key in ("weight", "bias"))
        convolved = graph.add_node("Conv", hidden, *parameters, pads=[1, 1], strides=[stride])
        hidden = graph.add_node("Gelu", convolved)
    hidden = graph.add_node("Add", graph.add_node("Transpose", hidden, perm=[0, 2, 1]), "positions")
    for layer in list_layers(weights, "encoder"):
        hidden = graph.add_self_attention(hidden, layer, has_cache=False)
        hidden = graph.add_feed_forward(hidden, layer)
    graph.add_node("Identity", graph.add_layer_norm(hidden, "encoder"), outputs=["frames"])
    head_shape = graph.add_constant(np.array([1, -1, graph.head_count, HEAD_SIZE], np.int64))
    projections = [
        projection
        for layer in list_layers(weights, "decoder")
        for projection in graph.add_projections("frames", f"{layer}/attention/linear_1", 2)
    ]
    audio_names = list_cache_names(weights, "audio")
    for name, projection in zip(audio_names, projections, strict=True):
        heads = graph.add_node("Reshape", projection, head_shape)
        graph.add_node("Transpose", heads, outputs=[name], perm=[0, 2, 1, 3])
    return graph.serialize_model(["features", "positions"], ["frames", *audio_names])


def build_decoder(weights: Weights) -> bytes:
    """Map `embeddings`, an additive `mask` and the caches to `log_probabilities` and a cache."""
    graph, hidden = _GraphBuilder(weights), "embeddings"
    for layer in list_layers(weights, "decoder"):
        hidden = graph.add_self_attention(hidden, layer, has_cache=True)
        hidden = graph.add_feed_forward(graph.add_cross_attention(hidden, layer), layer)
    logits = graph.add_linear(graph.add_layer_norm(hidden, "decoder"), "decoder/projection")
    graph.add_node("LogSoftmax", logits, outputs=["log_probabilities"])
    cache_names = list_cache_names(weights, "audio") + list_cache_names(weights, "past")
    return graph.serialize_model(
        ["embeddings", "mask", *cache_names],
        ["log_probabilities", *list_cache_names(weights, "present")],
    )
