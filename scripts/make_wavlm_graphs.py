"""Write the two weightless ONNX graphs of the `wavlm` feature set.

    python scripts/make_wavlm_graphs.py

The graphs hold only the names and shapes of the tensors in dulcet/features/wavlm/conversion.py.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from dulcet.features.wavlm.conversion import HEADS, LAYERS, NONLINEAR_CHANNELS, WIDTH, convert
from dulcet.features.wavlm.encoder import GRAPH_FOLDER
from dulcet.features.wavlm.weights import find_weights

HEAD_WIDTH = WIDTH // HEADS
# The taps of the convolutions after the second. Each halves the rate.
TAPS = (3, 3, 3, 2, 2)


class Builder:
    """Collects nodes. A string names a value or a weight; anything else becomes a constant."""

    def __init__(self, weights):
        self.weights, self.nodes, self.constants = weights, [], {}

    def op(self, kind, *inputs, outputs=1, name=None, **attributes):
        names = [name or f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, value):
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self.constants.setdefault(repr(value), (f"c{len(self.constants)}", array))[0]

    def gelu(self, rows):
        return self.op("Gelu", rows, domain="com.microsoft")

    def norm(self, rows, name):
        return self.op("LayerNormalization", rows, f"{name}.weight", f"{name}.bias")

    def linear(self, rows, name):
        if f"{name}.scale" in self.weights:
            # Quiet frames are far smaller than loud ones, and would round to nothing on one scale.
            peaks = self.op("Add", self.op("ReduceMax", self.op("Abs", rows), [1]), 1e-12)
            scaled = self.op("Mul", rows, self.op("Reciprocal", peaks))
            weights = f"{name}.weight", f"{name}.scale"
            product = self.op("DynamicQuantizeMatMul", scaled, *weights, domain="com.microsoft")
            rows = self.op("Mul", product, peaks)
        else:
            rows = self.op("MatMul", rows, f"{name}.weight")
        return self.op("Add", rows, f"{name}.bias") if f"{name}.bias" in self.weights else rows

    def windows(self, rows, taps, stride):
        """Each run of `taps` rows as one row, which makes a convolution a matrix product."""
        count = self.op("Squeeze", self.op("Shape", rows, end=1))
        starts = self.op("Range", 0, self.op("Sub", count, taps - 1), stride)
        indices = self.op("Add", self.op("Unsqueeze", starts, [1]), list(range(taps)))
        return self.op("Flatten", self.op("Gather", rows, indices))

    def heads(self, rows, order=(1, 0, 2)):
        return self.op("Transpose", self.op("Reshape", rows, [0, HEADS, HEAD_WIDTH]), perm=order)

    def serialise(self, inputs, outputs):
        tensors = [numpy_helper.from_array(array, name) for name, array in self.constants.values()]
        for name, array in self.weights.items():
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="supplied_when_loaded")
            tensors.append(tensor)
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, end[name]) for name in end]
            for end in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "wavlm", *ends, tensors)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()


def convolutions(weights):
    graph = Builder(weights)
    rows = graph.gelu(graph.op("Gemm", graph.windows("samples", 10, 5), "filters", "offsets"))
    linear = graph.op("Gemm", graph.windows("samples", 20, 10), "linear_filters", "linear_offsets")
    rows = graph.gelu(graph.op("Gemm", graph.windows(rows, 3, 2), "convolution1.weight", linear))
    for index, taps in enumerate(TAPS, start=2):
        rows = graph.gelu(graph.linear(graph.windows(rows, taps, 2), f"convolution{index}"))
    graph.op("Identity", rows, name="frames")
    inputs = {
        "samples": ["length"],
        "filters": [10, NONLINEAR_CHANNELS],
        "offsets": [NONLINEAR_CHANNELS],
        "linear_filters": [20, 512],
        "linear_offsets": [512],
    }
    return graph.serialise(inputs, {"frames": ["count", 512]})


def transformer(weights):
    graph = Builder(weights)
    rows = graph.linear(graph.norm("frames", "frames_norm"), "projection")
    channels = graph.op("Unsqueeze", graph.op("Transpose", rows), [0])
    position = graph.op(
        "Conv", channels, "position.weight", "position.bias", group=16, pads=[64, 63]
    )
    position = graph.gelu(graph.op("Transpose", graph.op("Squeeze", position, [0])))
    rows = graph.norm(graph.op("Add", rows, position), "position_norm")
    for number in range(1, max(LAYERS) + 1):
        name = f"layer{number}"
        rows = graph.op("Add", rows, attention(graph, rows, name))
        rows = graph.norm(rows, f"{name}.attention_norm")
        expanded = graph.gelu(graph.linear(rows, f"{name}.expand"))
        rows = graph.op("Add", rows, graph.linear(expanded, f"{name}.contract"))
        rows = graph.norm(rows, f"{name}.output_norm")
        if number in LAYERS:
            graph.op("Identity", rows, name=name)
    inputs = {"frames": ["count", 512], "distance_bias": [HEADS, "count", "count"]}
    return graph.serialise(inputs, {f"layer{number}": ["count", WIDTH] for number in LAYERS})


def attention(graph, rows, name):
    """Self-attention in which each frame gates the bias for distance."""
    gates = graph.op("Sigmoid", graph.linear(graph.heads(rows), f"{name}.gates"))
    first, second = graph.op("Split", gates, outputs=2, axis=2, num_outputs=2)
    gate = graph.op("Sub", graph.op("Mul", second, f"{name}.gate_gain"), 1.0)
    gate = graph.op("Add", graph.op("Mul", first, gate), 2.0)
    together = graph.linear(rows, f"{name}.attend")
    query, key, value = graph.op("Split", together, outputs=3, axis=1, num_outputs=3)
    query = graph.heads(graph.op("Mul", query, HEAD_WIDTH**-0.5))
    scores = graph.op("MatMul", query, graph.heads(key, order=(1, 2, 0)))
    scores = graph.op("Add", scores, graph.op("Mul", gate, "distance_bias"))
    mixed = graph.op("MatMul", graph.op("Softmax", scores), graph.heads(value))
    merged = graph.op("Flatten", graph.op("Transpose", mixed, perm=(1, 0, 2)))
    return graph.linear(merged, f"{name}.merge")


def build():
    """Each graph's content, by its file's name."""
    weights = convert(find_weights())
    return {
        "convolutions.onnx": convolutions(weights.convolutions),
        "transformer.onnx": transformer(weights.transformer),
    }


if __name__ == "__main__":
    for file, content in build().items():
        (GRAPH_FOLDER / file).write_bytes(content)
