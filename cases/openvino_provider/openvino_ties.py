"""QuantizeLinear rounds halves the other way on OpenVINO, if its zero point is odd.

ONNX rounds to the even number and then adds the zero point. OpenVINO adds it first. So a value
that lies just between two levels lands one step from where the CPU provider puts it.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/25045",
    reported_on="1.22.0",
    runtime="openvino",
)

OTHER_WAY = WrongNumbers("halves are rounded to the odd level")

HALVES = np.arange(8, dtype=np.float32) - 3.5


def save_rounding(path: Path, zero_point: int) -> None:
    """Older releases leave a QuantizeLinear to the CPU unless another node comes with it."""
    graph = """(float[8] x) => (float[8] y) {
        negated = Neg(x)
        levels = QuantizeLinear(negated, scale, zero)
        y = DequantizeLinear(levels, scale, zero)
    }"""
    save_graph(path, graph, opset=13, scale=np.float32(1), zero=np.int8(zero_point))


@case.model()
def odd_zero_point(path: Path) -> None:
    save_rounding(path, 1)


@case.model()
def even_zero_point(path: Path) -> None:
    save_rounding(path, 2)


@case.scenario(odd_zero_point, symptom=OTHER_WAY, control=even_zero_point)
def minimal(trial: Trial) -> None:
    """Eight halves, with a zero point of 1. The control's is 2."""
    trial.assert_equal(trial.run(trial.model, HALVES)[0], np.rint(-HALVES), symptom=OTHER_WAY)
