"""Symmetric uint8 quantization has a zero point of 127 instead of 128.

The zero point is the rounded middle of the integer range. A change gave symmetric uint8 the range
0 to 254, and that moved the middle. The model stays as accurate, so this matters only to a backend
that counts on 128. The fix restores 0 to 255.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/25823", reported_on="1.23.0")

OFF_CENTRE = WrongNumbers("the zero point is off centre")

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def expect_zero_point(trial: Trial, activation_type: str, **more: object) -> None:
    quantized = trial.quantize_static(
        [ROWS],
        quant_format="QDQ",
        activation_type=activation_type,
        weight_type=activation_type,
        reduce_range=activation_type == "QInt8",  # the same sums with and without VNNI
        extra_options={"ActivationSymmetric": True, **more},
    )
    trial.assert_close(quantized)
    zero_point = trial.weights(quantized)["x_zero_point"]
    centre = 128 if zero_point.dtype == np.uint8 else 0
    trial.assert_equal(zero_point, centre, step=1, symptom=OFF_CENTRE)


def signed(trial: Trial) -> None:
    expect_zero_point(trial, "QInt8")


@case.scenario(matmul, symptom=OFF_CENTRE, control=signed)
def minimal(trial: Trial) -> None:
    """One MatMul with `ActivationSymmetric` and uint8. The control has int8, centred on 0."""
    expect_zero_point(trial, "QUInt8")


@case.workaround(minimal)
def workaround_override(trial: Trial) -> None:
    """Pass `extra_options={"TensorQuantOverrides": {name: [{"scale": scale, "zero_point": zero}]}}`
    for each tensor, with its scale as a numpy array and `zero = np.array(128, np.uint8)`.
    """
    scale, centre = np.array(abs(ROWS).max() / 127, np.float32), np.array(128, np.uint8)
    options = {"TensorQuantOverrides": {"x": [{"scale": scale, "zero_point": centre}]}}
    expect_zero_point(trial, "QUInt8", **options)
