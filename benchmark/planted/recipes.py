"""Ways to quantize a model soundly with ORT's own quantizers.

Without VNNI, the kernels that multiply by int8 weights saturate. So 8-bit weights that meet
8-bit activations are uint8, or int8 with reduce_range.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from benchmark.planted.graphs import Array, Batch, pick

Options = dict[str, Any]
# It quantizes the first file into the second, and returns the options that it drew.
Quantize = Callable[[np.random.Generator, Path, Path, list[Batch]], Options]


def static(
    form: str,
    types: list[tuple[str, str]],
    per_channel: list[bool],
    rng: np.random.Generator,
    source: Path,
    target: Path,
    data: list[Batch],
) -> Options:
    activation, weight = pick(rng, types)
    by_channel = pick(rng, per_channel)
    # QOperator makes a Conv's per-channel weights int8 even when asked for uint8.
    int8_weights = weight == "QInt8" or (form == "QOperator" and by_channel)
    options: Options = {
        "quant_format": QuantFormat[form],
        "activation_type": QuantType[activation],
        "weight_type": QuantType[weight],
        "per_channel": by_channel,
        "reduce_range": int8_weights and activation.endswith("8"),
        "extra_options": {
            "ActivationSymmetric": rng.random() < 0.35,
            "WeightSymmetric": rng.random() < (0.3 if "U" in weight else 0.85),
        },
    }
    if weight.endswith("4"):  # elsewhere, 4 bits would also go to gains and added constants
        options["op_types_to_quantize"] = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
    reader = SimpleNamespace(get_next=partial(next, iter(data), None))
    quantize_static(source, target, reader, **options)
    return options


def dynamic(
    per_channel: list[bool], rng: np.random.Generator, source: Path, target: Path, data: list[Batch]
) -> Options:
    weight = pick(rng, ["QUInt8", "QInt8"])
    # An LSTM's weights become int8 even when uint8 is asked for.
    has_lstm = any(node.op_type == "LSTM" for node in onnx.load(source).graph.node)
    options = {
        "weight_type": QuantType[weight],
        "per_channel": pick(rng, per_channel),
        "reduce_range": weight == "QInt8" or has_lstm,
    }
    quantize_dynamic(source, target, **options)
    return options


def weight_only(
    bits: list[int], rng: np.random.Generator, source: Path, target: Path, data: list[Batch]
) -> Options:
    options = {
        "bits": pick(rng, bits),
        "block_size": pick(rng, [16, 32, 128]),
        "is_symmetric": rng.random() < 0.4,
    }
    quantizer = MatMulNBitsQuantizer(onnx.load(source), **options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))
    return options


def any_of(
    ways: list[Quantize], rng: np.random.Generator, source: Path, target: Path, data: list[Batch]
) -> Options:
    return pick(rng, ways)(rng, source, target, data)


def optimized(
    quantize: Quantize, rng: np.random.Generator, source: Path, target: Path, data: list[Batch]
) -> Options:
    """Save what ORT's optimizer makes of it, with DynamicQuantizeMatMul and the like."""
    options, session = quantize(rng, source, target, data), onnxruntime.SessionOptions()
    session.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    session.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(target.read_bytes(), session)
    return options


def is_usable(original: onnx.GraphProto, quantized: onnx.GraphProto) -> bool:
    """Whether something was quantized, and none of ORT's own known mistakes was made."""
    return any(re.search("uantize|MatMulNBits", node.op_type) for node in quantized.node) and not (
        _bias_overflows(quantized)
        or _bias_on_wrong_axis(quantized)
        or _activation_lost(original, quantized)
    )


def _bias_overflows(graph: onnx.GraphProto) -> bool:
    """At 16x16 bits a bias can fill int32. ORT then clips it, or coarsens the weights."""
    biases = [value for value in _values(graph).values() if value.dtype == np.int32]
    return any(np.abs(bias.astype(np.int64)).max() > 2**30 for bias in biases)


def _bias_on_wrong_axis(graph: onnx.GraphProto) -> bool:
    """Per channel, ORT mixes up the axes of a LayerNormalization's bias if it has several."""
    values = _values(graph)
    return any(
        value.dtype == np.int32 and value.ndim > 1 and np.size(values.get(f"{name}_scale", 1)) > 1
        for name, value in values.items()
    )


def _activation_lost(original: onnx.GraphProto, quantized: onnx.GraphProto) -> bool:
    """QOperator removes a Relu or a Clip even where no range does its work.

    That happens after an operator that keeps its input's scale, such as Gather or Transpose, and
    where the input has another reader.
    """
    values, bounds = _values(quantized), _values(original)
    kept = {node.name for node in quantized.node}
    for node in original.node:
        if node.op_type in ("Relu", "Clip") and node.name not in kept:
            # QDQ names the range after the output, and QOperator after the input.
            names = [name for name in (node.output[0], node.input[0]) if f"{name}_scale" in values]
            if not names:
                return True
            scale, zero = values[f"{names[0]}_scale"], values[f"{names[0]}_zero_point"]
            limits = np.iinfo(zero.dtype)
            least, most = (np.array([limits.min, limits.max]) - int(zero.item())) * scale
            low, high = [float(bounds[name]) for name in node.input[1:]] or [0, np.inf]
            if least < low - scale or most > high + scale:
                return True
    return False


def _values(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
