"""MatMulInteger loses its low digits on OpenVINO.

OpenVINO multiplies integer matrices in float32, which holds every whole number only up to 2**24.
The report is of an int32 MatMul, and a long product of 8-bit numbers gets there too.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/openvinotoolkit/openvino/issues/37956",
    reported_on="1.24.1",
    runtime="openvino",
)

INEXACT = WrongNumbers("a sum of integers is inexact")


@case.model()
def long_product(path: Path) -> None:
    graph = "(uint8[1,1024] x) => (int32[1,2] y) { y = MatMulInteger(x, w) }"
    save_graph(path, graph, w=np.full((1024, 2), 255, np.uint8))


def assert_exact(trial: Trial, level: int) -> None:
    row = np.array([[level] * 1023 + [level - 1]], np.uint8)
    expected = np.full((1, 2), 255 * int(row.sum()))
    trial.assert_equal(trial.run(trial.model, row)[0], expected, symptom=INEXACT)


def small_sum(trial: Trial) -> None:
    assert_exact(trial, 15)


@case.scenario(long_product, symptom=INEXACT, control=small_sum)
def minimal(trial: Trial) -> None:
    """A sum of 66585345. The control's is below 2**24."""
    assert_exact(trial, 255)
