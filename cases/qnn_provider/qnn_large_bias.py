"""A QLinearConv whose bias nearly fills int32 is wrong on QNN.

Tiny weights give the bias a tiny scale, and so very large levels. The CPU provider adds them as
ONNX specifies.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "a large bias is lost", judged="a kernel is at fault in QLinearConv", given="no rank=5"
)

SHAPE = (1, 1, 2, 2)


def save_conv(path: Path, bias: int) -> None:
    """The bias alone gives every output the level 100."""
    graph = """(uint8[1,1,2,2] x) => (uint8[1,1,2,2] y) {
        y = QLinearConv(x, one, zero, w, small, zero, one, zero, b)
    }"""
    scales = {"one": np.float32(1), "small": np.float32(100 / bias), "zero": np.uint8(0)}
    save_graph(path, graph, scales, w=np.ones((1, 1, 1, 1), np.uint8), b=np.array([bias], np.int32))


@case.model()
def large_bias(path: Path) -> None:
    save_conv(path, 2_140_000_000)


@case.model()
def small_bias(path: Path) -> None:
    save_conv(path, 20_000)


@case.scenario(large_bias, symptom=WRONG, control=small_bias)
def minimal(trial: Trial) -> None:
    """A bias of 2140000000 levels. The control's has 20000."""
    [actual] = trial.run(trial.model, np.ones(SHAPE, np.uint8))
    trial.assert_equal(actual, np.full(SHAPE, 100), within=2, symptom=WRONG)
