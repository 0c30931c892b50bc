"""Graph optimization loses a bias that `QuantizeBias=False` left in float, if the weights are tiny.

The quantized model is right with graph optimization off, and with it on if the weights are larger.
That fits an optimizer pass that converts float biases to int32 at the input's scale times the
weight's (https://github.com/microsoft/onnxruntime/pull/22889), where this bias is too large. It was
not traced in native code. So the option is no way around `bias_overflow`, which is the same
overflow in the quantizer. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

BIAS_LOST = WrongNumbers(
    "graph optimization loses a float bias",
    judged="the optimizer is at fault in ...: a float bias does not fit in int32",
)

ROWS = normal(8, 8, seed=1)


def save_gemm(path: Path, size: float) -> None:
    graph = "(float[8,8] x) => (float[8,4] y) { y = Gemm(x, w, bias) }"
    save_graph(path, graph, w=normal(8, 4, scale=size), bias=np.full(4, 3, np.float32))


@case.model()
def tiny_weights(path: Path) -> None:
    save_gemm(path, 1e-7)


@case.model()
def small_weights(path: Path) -> None:
    save_gemm(path, 1e-2)


def quantize(trial: Trial) -> Path:
    return trial.quantize_static([ROWS], extra_options={"QuantizeBias": False}, **QDQ_UINT8)


@case.scenario(tiny_weights, symptom=BIAS_LOST, control=small_weights)
def minimal(trial: Trial) -> None:
    """One Gemm with a bias of 3 and uint8 weights near 1e-7. The control's are near 1e-2."""
    trial.assert_optimizer_agrees(ROWS, quantize(trial), within=0.1, symptom=BIAS_LOST)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    quantized, config = quantize(trial), {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(ROWS, quantized, within=0.1, symptom=BIAS_LOST, config=config)
