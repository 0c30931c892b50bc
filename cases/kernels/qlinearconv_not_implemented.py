"""The model has a QLinearConv whose mix of int8 and uint8 tensors the CPU provider cannot run.

ONNX lets the input, the weights and the output each be int8 or uint8, so the model is valid. The
kernels need the output to have the input's type. Tools that choose a type for each tensor can break
that rule. Old releases also have no kernel for int8 inputs, although their quantizer writes them.

The report blames the input and output types without naming them, so the mix here is a guess.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/17330", reported_on="1.15.1", bug=False
)

SPELLINGS = (
    "Could not find an implementation for QLinearConv(",
    "Could not find an implementation for the node ...QLinearConv(",
    "Failed to find kernel for QLinearConv(",
)
MIXED_TYPES = Raises(
    "NotImplemented",
    SPELLINGS,
    when="the node's input and output zero points differ in type, one uint8 and the other int8",
)
INT8_INPUT = Raises(
    "NotImplemented",
    SPELLINGS,
    means="This release has no QLinearConv kernel for int8 activations.",
    when="the model was quantized with `activation_type=QuantType.QInt8`",
)

IMAGE = normal(1, 1, 4, 4, seed=1)
UINT8 = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def uint8_to_int8(path: Path) -> None:
    graph = """(float[1,1,4,4] x) => (float[1,2,4,4] y) {
        bytes = QuantizeLinear(x, scale, unsigned)
        product = QLinearConv(bytes, scale, unsigned, w, scale, unsigned, scale, signed)
        y = DequantizeLinear(product, scale, signed)
    }"""
    zero_points = {"unsigned": np.uint8(128), "signed": np.int8(0)}
    weights = np.full((2, 1, 1, 1), 136, np.uint8)
    save_graph(path, graph, zero_points, scale=np.float32(0.125), w=weights)


@case.model()
def conv(path: Path) -> None:
    """One weight for each output, so that there is no sum to saturate without VNNI."""
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 1, 1, 1))


@case.scenario(uint8_to_int8, symptom=MIXED_TYPES)
def minimal(trial: Trial) -> None:
    """Load a QLinearConv with a uint8 input, uint8 weights and an int8 output."""
    trial.assert_optimizer_agrees(IMAGE)


@case.scenario(conv, symptom=INT8_INPUT)
def int8_activations(trial: Trial) -> None:
    """Quantize one Conv in QOperator format, with int8 activations and weights."""
    options = {**UINT8, "activation_type": "QInt8", "weight_type": "QInt8"}
    with trial.unsupported_if("only support uint8 for activation"):
        quantized = trial.quantize_static([IMAGE], **options)
    trial.assert_close(quantized)


@case.workaround(minimal, model=conv)
def workaround_one_type(trial: Trial) -> None:
    """Quantize the float model again, with `activation_type=QuantType.QUInt8` for every tensor."""
    trial.assert_close(trial.quantize_static([IMAGE], **UINT8))


@case.workaround(int8_activations)
def workaround_uint8(trial: Trial) -> None:
    """Pass `QuantType.QUInt8` as `activation_type` and `weight_type` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], **UINT8))
