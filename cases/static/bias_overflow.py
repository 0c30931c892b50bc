"""Static quantization loses a Conv's bias when its weights are tiny.

A bias is stored as int32, with the input's scale times the weight's for a scale. Tiny weights make
that so small that an ordinary bias does not fit. Older releases let it overflow, and newer ones
clip it and log a warning. The later fix widens the weight's scale until the bias fits, but it
passes over weights that are not signed and symmetric.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/21000", reported_on="1.7.0")

BIAS_LOST = WrongNumbers(
    "the bias does not fit in int32",
    judged="the quantizer is at fault in ...: its bias does not fit in int32",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_conv(path: Path, size: float) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w, bias) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1, scale=size), bias=np.full(2, 3, np.float32))


@case.model()
def tiny_weights(path: Path) -> None:
    save_conv(path, 1e-7)


@case.model()
def small_weights(path: Path) -> None:
    save_conv(path, 1e-2)


@case.scenario(tiny_weights, symptom=BIAS_LOST, control=small_weights)
def minimal(trial: Trial) -> None:
    """One Conv with a bias of 3 and uint8 weights near 1e-7. The control's are near 1e-2."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8), symptom=BIAS_LOST)


@case.scenario(tiny_weights, symptom=BIAS_LOST, control=small_weights)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.scenario(tiny_weights, symptom=BIAS_LOST)
def int8_weights(trial: Trial) -> None:
    """The same with int8 weights, which the fix covers."""
    quantized = trial.quantize_static([IMAGE], **{**QDQ_UINT8, "weight_type": "QInt8"})
    trial.assert_close(quantized, symptom=BIAS_LOST)


@case.scenario(tiny_weights, symptom=BIAS_LOST)
def int8_qoperator(trial: Trial) -> None:
    """Int8 weights in QOperator format, which that fix left for a later release."""
    int8_weights.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_minimum_range(trial: Trial) -> None:
    """Pass `extra_options={"MinimumRealRange": 0.001}` to `quantize_static`.

    That puts a floor under every scale.
    """
    options = {"MinimumRealRange": 0.001}
    quantized = trial.quantize_static([IMAGE], extra_options=options, **QDQ_UINT8)
    trial.assert_close(quantized, symptom=BIAS_LOST)
