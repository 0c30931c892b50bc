"""On QNN, a negative number over zero is quantized to the highest level.

A small variance that is rounded to zero gives a layer normalization such a divisor. On the CPU the
quotient is infinite, and keeps its sign as the next QuantizeLinear saturates.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

SIGN_LOST = WrongNumbers(
    "an infinite quotient loses its sign", judged="a kernel is at fault in Div"
)


@case.model()
def normalization(path: Path) -> None:
    graph = """(float[2,2,2,2] x, uint8[2,2,2,1] levels) => (float[2,2,2,2] y) {
        variance = DequantizeLinear(levels, one, zero)
        deviation = Sqrt(variance)
        quotient = Div(x, deviation)
        result = QuantizeLinear(quotient, step, middle)
        y = DequantizeLinear(result, step, middle)
    }"""
    scales = {"one": np.float32(1), "step": np.float32(1 / 127)}
    save_graph(path, graph, scales, opset=13, zero=np.uint8(0), middle=np.uint8(128))


def assert_signs(trial: Trial, variance: int) -> None:
    x = np.tile(np.array([2, -2], np.float32), (2, 2, 2, 1))
    [actual] = trial.run(trial.model, {"x": x, "levels": np.full((2, 2, 2, 1), variance, np.uint8)})
    trial.assert_equal(actual, np.sign(x), within=0.1, symptom=SIGN_LOST)


def no_zero(trial: Trial) -> None:
    assert_signs(trial, 4)


@case.scenario(normalization, symptom=SIGN_LOST, control=no_zero)
def minimal(trial: Trial) -> None:
    """2 and -2 over the root of a variance of 0. The control's is 4."""
    assert_signs(trial, 0)
