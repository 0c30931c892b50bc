"""The model was quantized by a newer ONNX Runtime than the one that loads it, and holds an operator
that the older one lacks.

The quantizers write operators of the `com.microsoft` domain, whose version stays 1 as it grows. So
nothing but the operator's name shows that the model is too new. Applications and wrappers often
bundle an old runtime. MatMulBnb4 came with MatMulNBits, and QLinearGlobalAveragePool with
DynamicQuantizeLSTM, so each pair shares a history. The quantized models here are written by hand.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/sml2h3/ddddocr/issues/8", reported_on="1.5.2", bug=False)

EIGHT_BITS = Raises(
    "Fail",
    ("DynamicQuantizeLSTM is not a registered", "QLinearGlobalAveragePool is not a registered"),
)
FOUR_BITS = Raises(
    "Fail",
    (
        "MatMulNBits is not a registered",
        "MatMulNBits(-1) is not a registered",
        "MatMulBnb4 is not a registered",
        "MatMulBnb4(-1) is not a registered",
    ),
)

IMAGE = normal(1, 2, 2, 16, seed=1)


@case.model()
def float_and_quantized(path: Path) -> None:
    signature = "(float[1,2,2,16] x) => (float[1,2,H,W] y)"
    save_graph(path, signature + "{ y = MatMul(x, w) }", w=normal(16, 4))
    pool = """{
        bytes = QuantizeLinear(x, scale, zero)
        mean = com.microsoft.QLinearGlobalAveragePool(bytes, scale, zero, scale, zero)
        y = DequantizeLinear(mean, scale, zero)
    }"""
    parameters = {"scale": np.float32(0.125), "zero": np.uint8(128)}
    save_graph(path.with_name("pool.onnx"), signature + pool, parameters)
    nbits = "{ y = com.microsoft.MatMulNBits<K=16, N=4, bits=4, block_size=16>(x, w, scales) }"
    weights = {"w": np.full((4, 1, 8), 0x97, np.uint8), "scales": np.ones(4, np.float32)}
    save_graph(path.with_name("nbits.onnx"), signature + nbits, weights)


@case.scenario(float_and_quantized, symptom=EIGHT_BITS)
def minimal(trial: Trial) -> None:
    """Load a QLinearGlobalAveragePool."""
    trial.assert_optimizer_agrees(IMAGE, trial.model.with_name("pool.onnx"), within=0.13)


@case.scenario(float_and_quantized, symptom=FOUR_BITS)
def four_bits(trial: Trial) -> None:
    """Load a MatMulNBits."""
    trial.assert_optimizer_agrees(IMAGE, trial.model.with_name("nbits.onnx"), within=1e-3)


@case.workaround(minimal)
def workaround_same_release(trial: Trial) -> None:
    """Upgrade ONNX Runtime, or quantize the float model again with the release that will run it."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.workaround(four_bits)
def workaround_eight_bits(trial: Trial) -> None:
    """Upgrade ONNX Runtime, or make an 8-bit model from the float one with `quantize_dynamic`."""
    workaround_same_release.body(trial)
