"""In QOperator format, Resize fills what lies outside its input with the wrong value.

Under `tf_crop_and_resize`, such places get `extrapolation_value`, which is 0 by default.
`QResize.quantize` makes the Resize run on integers and leaves that attribute as it is, so it is
taken as a quantization level. Level 0 of uint8 is the bottom of the range, not zero.
No report found.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

WRONG_FILL = WrongNumbers(
    "a Resize's extrapolation_value is not quantized",
    judged=(
        "the quantizer is at fault in Resize",
        "the quantizer is at fault in Resize: its extrapolation_value is ...",
    ),
    given="quant_format=QOperator",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_crop(path: Path, right: float) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,2,4,7] y) {
        features = Conv(x, w)
        y = Resize<coordinate_transformation_mode="tf_crop_and_resize">(features, roi, none, sizes)
    }"""
    roi = np.array([0, 0, 0, 0, 1, 1, 1, right], np.float32)
    save_graph(path, graph, w=normal(2, 3, 1, 1), roi=roi, none=normal(0), sizes=[1, 2, 4, 7])


@case.model()
def past_the_edge(path: Path) -> None:
    save_crop(path, right=1.6)


@case.model()
def inside(path: Path) -> None:
    save_crop(path, right=0.8)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([IMAGE], **options, **QOPERATOR), symptom=WRONG_FILL)


@case.scenario(past_the_edge, symptom=WRONG_FILL, control=inside)
def minimal(trial: Trial) -> None:
    """Conv, then a crop that reaches past the right edge. The control's stays inside."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_resize(trial: Trial) -> None:
    """Pass the Resize node's name to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Resize_y"])
