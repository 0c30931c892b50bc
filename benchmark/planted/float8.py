"""Float8 weights and activations, scaled by their largest value as other tools do.

ORT's own float8 calibration scales by the spread alone, and so clips data that is off centre.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from benchmark.planted.graphs import Array, Batch, pick
from benchmark.planted.recipes import Options

_LARGEST = {TensorProto.FLOAT8E4M3FN: 448, TensorProto.FLOAT8E5M2: 57344}


def to_float8(rng: np.random.Generator, source: Path, target: Path, data: list[Batch]) -> Options:
    kind = pick(rng, list(_LARGEST))
    per_channel, activations = rng.random() < 0.5, rng.random() < 0.5
    model, dtype = onnx.load(source), helper.tensor_dtype_to_np_dtype(kind)
    graph, nodes = model.graph, []

    def constant(name: str, value: Array) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            [stored] = [tensor for tensor in graph.initializer if tensor.name == node.input[1]]
            name, weight = stored.name, numpy_helper.to_array(stored)
            graph.initializer.remove(stored)
            axis = 0 if node.op_type == "Conv" or node.attribute else 1
            others = tuple(n for n in range(weight.ndim) if n != axis or not per_channel)
            scale = np.abs(weight).max(others, keepdims=True) / _LARGEST[kind]
            inputs = [
                constant(f"{name}_quantized", (weight / scale).astype(dtype)),
                constant(f"{name}_scale", scale.reshape([-1] * per_channel)),
            ]
            nodes.append(helper.make_node("DequantizeLinear", inputs, [name], axis=axis))
            if activations:
                own, step = f"{node.name}_input", _largest(source, node.input[0], data)
                grid = [
                    constant(f"{own}_scale", np.asarray(step / _LARGEST[kind], np.float32)),
                    constant(f"{own}_type", np.zeros((), dtype)),
                ]
                nodes.append(
                    helper.make_node("QuantizeLinear", [node.input[0], *grid], [f"{own}8"])
                )
                nodes.append(helper.make_node("DequantizeLinear", [f"{own}8", *grid], [own]))
                node.input[0] = own
        nodes.append(node)
    graph.CopyFrom(helper.make_graph(nodes, "graph", graph.input, graph.output, graph.initializer))
    onnx.save(model, target)
    return {"type": kind, "per_channel": per_channel, "activations": activations}


def _largest(source: Path, tensor: str, data: list[Batch]) -> float:
    model = onnx.load(source)
    model.graph.node.append(helper.make_node("Identity", [tensor], ["watched"]))
    model.graph.output.add().name = "watched"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return max(float(np.abs(session.run(["watched"], batch)[0]).max()) for batch in data)
