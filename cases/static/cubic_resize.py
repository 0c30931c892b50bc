"""In QOperator format, a cubic Resize fails at its first run with "Tensor type mismatch".

`QResize.quantize` makes any Resize behind a quantized operator run on integers, whatever its mode.
The CPU kernel has nearest and linear interpolation for 8 bits, but its cubic one writes floats.
In QDQ format, some releases' graph optimization makes the same of it. That fits a report
(https://github.com/microsoft/onnxruntime/issues/25948), which does not give its Resize's mode.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

ONLY_FLOAT = Raises(
    ("Fail", "RuntimeException"),
    "while running Resize node. ... Tensor type mismatch",
    when="the Resize's mode is `cubic`",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_resize(path: Path, mode: str) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,8,8] y) {{
        features = Conv(x, w)
        y = Resize<mode="{mode}">(features, roi, scales)
    }}"""
    scales = np.array([1, 1, 2, 2], np.float32)
    save_graph(path, graph, w=normal(2, 3, 1, 1), roi=normal(8, scale=0), scales=scales)


@case.model()
def cubic(path: Path) -> None:
    save_resize(path, "cubic")


@case.model()
def linear(path: Path) -> None:
    save_resize(path, "linear")


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([IMAGE], **{**QOPERATOR, **options}))


@case.scenario(cubic, symptom=ONLY_FLOAT, control=linear)
def minimal(trial: Trial) -> None:
    """A Conv, then a cubic Resize to twice the size. The control's is linear."""
    quantize(trial)


@case.scenario(cubic, symptom=ONLY_FLOAT, control=linear)
def qdq(trial: Trial) -> None:
    """The same in QDQ format."""
    quantize(trial, quant_format="QDQ")


@case.workaround(minimal)
def workaround_exclude_resize(trial: Trial) -> None:
    """Pass the names of the Resize nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Resize_y"])
