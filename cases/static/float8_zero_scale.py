"""Static quantization to float8 turns a scalar constant into zero.

A float8 scale is the tensor's standard deviation over that of the float8 values. A scalar has no
deviation, and nor has a constant whose elements are all equal. Its scale is then 0, so it
dequantizes to 0 whatever it held. No report found.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

CONSTANT_LOST = WrongNumbers(
    "a float8 constant has a scale of zero",
    judged="the quantizer is at fault in ...: a scale is 0",
    given="weight_type=QFLOAT8E4M3FN",
)

ROWS = normal(64, 8, seed=1)


def save_add(path: Path, constant: object) -> None:
    graph = """(float[64,8] x) => (float[64,8] y) {
        biased = Add(x, bias)
        y = Add(biased, constant)
    }"""
    save_graph(path, graph, opset=19, bias=normal(8, seed=2), constant=constant)


@case.model()
def add_scalar(path: Path) -> None:
    save_add(path, np.float32(2))


@case.model()
def add_vector(path: Path) -> None:
    save_add(path, normal(8))


def quantize(trial: Trial, **options: Any) -> Path:
    return trial.quantize_static(
        [ROWS],
        quant_format="QDQ",
        activation_type="QFLOAT8E4M3FN",
        weight_type="QFLOAT8E4M3FN",
        calibrate_method="Distribution",
        **options,
    )


@case.scenario(add_scalar, symptom=CONSTANT_LOST, control=add_vector)
def minimal(trial: Trial) -> None:
    """Add a bias to the input, and then 2. The control adds a vector in place of the 2."""
    trial.assert_close(quantize(trial), tolerance=0.2, symptom=CONSTANT_LOST)


@case.workaround(minimal)
def workaround_exclude_node(trial: Trial) -> None:
    """Pass the names of the nodes that read such a constant as `nodes_to_exclude`."""
    quantized = quantize(trial, nodes_to_exclude=["Add_y"])
    trial.assert_close(quantized, tolerance=0.2, symptom=CONSTANT_LOST)
