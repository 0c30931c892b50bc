"""In QOperator format, a Pad fills with the wrong value if that lies outside its input's range.

`QPad.quantize` gives the output the input's scale and zero point, and quantizes the fill value with
them. A value that the input never reached, such as -1 behind a Sigmoid, is clamped to the nearest
end of the range.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

FILL_CLAMPED = WrongNumbers(
    "a Pad's fill value is clamped to its input's range",
    judged="the quantizer is at fault in Pad: its range is too narrow",
    given="quant_format=QOperator",
)

ROWS = normal(4, 8, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_pad(path: Path, fill: float) -> None:
    graph = """(float[4,8] x) => (float[4,6] y) {
        product = MatMul(x, w)
        y = Pad(product, pads, fill)
    }"""
    save_graph(path, graph, w=normal(8, 4), pads=[0, 1, 0, 1], fill=np.float32(fill))


@case.model()
def far_value(path: Path) -> None:
    save_pad(path, -20)


@case.model()
def near_value(path: Path) -> None:
    save_pad(path, -1)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **options, **QOPERATOR), symptom=FILL_CLAMPED)


@case.scenario(far_value, symptom=FILL_CLAMPED, control=near_value)
def minimal(trial: Trial) -> None:
    """A MatMul whose result is padded with -20. The control's -1 lies within the range."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_pad(trial: Trial) -> None:
    """Pass the names of the Pad nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Pad_y"])
