"""An int8 Conv gets the wrong sign on older ARM cores, where -128 is multiplied by -128.

Without dot-product instructions, the kernel for symmetric int8 weights added each two products in
16 bits. Only two of -128 × -128 exceed that, and their sum wraps to a negative number.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/31573",
    reported_on="1.29.0",
    runtime="arm64:cortex-a72",
)

WRAPS = WrongNumbers("two products of -128 by -128 wrap around")

SHAPE = (1, 16, 1, 1)


def save_conv(path: Path, weight: int) -> None:
    graph = """(int8[1,16,1,1] x) => (int8[1,16,1,1] y) {
        y = QLinearConv(x, one, zero, w, one, zero, step, zero)
    }"""
    weights, step = np.full((16, 16, 1, 1), weight, np.int8), np.float32(-weight * 32)
    save_graph(path, graph, w=weights, one=np.float32(1), zero=np.int8(0), step=step)


@case.model()
def lowest_weights(path: Path) -> None:
    save_conv(path, -128)


@case.model()
def symmetric_weights(path: Path) -> None:
    save_conv(path, -127)


@case.scenario(lowest_weights, symptom=WRAPS)
def minimal(trial: Trial) -> None:
    """A QLinearConv whose inputs and weights are all -128."""
    with trial.unsupported_if("Could not find an implementation for"):
        [actual] = trial.run(trial.model, np.full(SHAPE, -128, np.int8))
    trial.assert_equal(actual, np.full(SHAPE, 64), within=1, symptom=WRAPS)


@case.workaround(minimal, model=symmetric_weights)
def workaround_127(trial: Trial) -> None:
    """Keep the weights within -127 to 127, as ORT's own symmetric quantization does."""
    minimal.body(trial)
